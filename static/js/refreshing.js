// data-refresh="SECONDS": the page's content is fetched again and replaced in place, unless that would disturb the reader.
(() => {
  const isInUse = (main) =>
    main.querySelector("details[open], form:focus-within, :focus-visible, .plot:hover, .plot input:not(:checked)") ||
    !getSelection().isCollapsed;

  async function refresh() {
    const main = document.querySelector("main");
    if (document.hidden || isInUse(main)) return;
    const response = await fetch(location.href).catch(() => null);
    if (response?.redirected) return location.reload(); // The sign-in has expired.
    const html = response?.ok && (await response.text());
    main.querySelector("[data-refresh-failed]").hidden = Boolean(html);
    if (!html) return;

    const page = new DOMParser().parseFromString(html, "text/html");
    await loadCards(page); // Beforehand, so that the page does not jump.
    if (isInUse(main)) return;
    main.replaceWith(page.querySelector("main"));
    document.dispatchEvent(new Event("content-shown"));
  }

  (function schedule() {
    const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
    if (seconds) setTimeout(() => refresh().finally(schedule), 1000 * seconds);
  })();
})();
