// Draws the figures from dashboard/pages/charts.py. plotly.js is fetched only by pages that have a chart.
(() => {
  const source = document.currentScript.dataset.plotly;
  let charts = [];
  let plotly;
  const variable = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

  function theme(width) {
    const line = variable("--line");
    const axis = { automargin: true, fixedrange: true, showgrid: false, zeroline: false, ticklabelstandoff: 6 };
    Object.assign(axis, { gridcolor: line, zerolinecolor: variable("--line-strong") });
    Object.assign(axis, { spikecolor: variable("--line-strong"), spikethickness: -1, spikedash: "solid" });
    return {
      font: { family: variable("--font"), size: 12, color: variable("--muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      // Wide enough for most labels, because a margin that has to grow makes Plotly draw the chart again.
      margin: { t: 10, r: 16, b: 32, l: 58 },
      xaxis: { ...axis, nticks: width < 500 ? 5 : 8 },
      yaxis: axis,
      bargap: 0.25,
      dragmode: false,
      showlegend: false,
      hoverlabel: { bgcolor: variable("--surface"), bordercolor: line, font: { color: variable("--text") }, namelength: -1 },
    };
  }

  function resolveColors(key, value) {
    const resolve = (color) => variable(color.slice("var(".length, -1));
    if (key !== "color") return value;
    return Array.isArray(value) ? value.map(resolve) : resolve(value);
  }

  async function draw(element, json) {
    const { data, layout, config } = JSON.parse(json, resolveColors);
    layout.template = { layout: theme(element.clientWidth) };
    await Plotly.newPlot(element, data, layout, { ...config, displayModeBar: false, responsive: true, showTips: false });
    element.on("plotly_click", ({ points }) => {
      const link = points.find((point) => point.customdata);
      if (link) location.assign(link.customdata);
    });
    element.dataset.drawn = "";
  }

  async function drawAll() {
    if (!charts.length) return;
    plotly ??= new Promise((onload) => {
      document.head.append(Object.assign(document.createElement("script"), { src: source, onload }));
    });
    await Promise.all([plotly, document.fonts.ready]);
    for (const [element, json] of charts) {
      if (element.isConnected) await draw(element, json);
      await new Promise((resume) => setTimeout(resume)); // Show each chart as soon as it is ready.
    }
  }

  addEventListener("beforeprint", () => {
    for (const svg of document.querySelectorAll(".main-svg[width]")) {
      svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    }
  });
  addEventListener("afterprint", () => {
    for (const svg of document.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
  });

  document.addEventListener("change", ({ target }) => {
    const chart = target.closest(".plot")?.querySelector(".chart[data-drawn]");
    const traces = chart?.data.flatMap((trace, index) => (trace.legendgroup === target.value ? [index] : []));
    if (chart) Plotly.restyle(chart, { visible: target.checked }, traces);
  });

  document.addEventListener("content-shown", () => {
    for (const [element] of charts) window.Plotly?.purge(element);
    charts = [...document.querySelectorAll(".chart")].map((element) => [element, element.textContent]);
    drawAll();
  });
  matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawAll);
})();
