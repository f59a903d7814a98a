// On a page with filters and charts, a link that changes only the query replaces the content in place, so that plotly.js
// need not start again. Anything unusual is left to an ordinary navigation.
(() => {
  let shownQuery = new URL(performance.getEntriesByType("navigation")[0].name).search;
  let latest;
  const announce = () => document.dispatchEvent(new Event("content-shown"));

  async function show(link) {
    latest = link;
    const main = document.querySelector("main");
    main.ariaBusy = true;
    const response = await fetch(link.href).catch(() => null);
    const html = response?.ok && !response.redirected && (await response.text());
    if (link !== latest) return;
    if (!html) {
      main.ariaBusy = false;
      return location.assign(link.href);
    }

    const page = new DOMParser().parseFromString(html, "text/html");
    history.pushState(null, "", link.href);
    shownQuery = location.search;
    for (const id of ["main", "navigation"]) document.getElementById(id).replaceWith(page.getElementById(id));
    document.querySelector("main").focus({ preventScroll: true });
    if (!link.closest("thead")) scrollTo(0, 0); // A sorted table stays in view.
    announce();
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("main a[href^='?']");
    if (!link || !window.Plotly || link.hash || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    if (!document.querySelector(".filter-bar")) return;
    event.preventDefault();
    show(link);
  });

  const followHistory = () => location.search !== shownQuery && location.reload();
  addEventListener("popstate", followHistory);
  followHistory(); // Back or Forward may have been pressed while this page was loading.
  document.addEventListener("DOMContentLoaded", announce);
})();
