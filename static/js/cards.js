// data-load="URL": a slow card is fetched once its page is shown. Each element of the answer replaces the one with its id.
// data-awaits="ID": a figure elsewhere on the page that comes with that card.
function loadCards(page) {
  function sayNotLoaded(placeholder) {
    placeholder.querySelector("[role=status]").replaceChildren("This did not load. Reload the page to try again.");
    page.querySelector(`[data-awaits="${placeholder.id}"]`)?.replaceChildren("Not loaded");
  }

  async function load(placeholder) {
    const response = await fetch(placeholder.dataset.load).catch(() => null);
    const html = response?.ok && !response.redirected && (await response.text());
    if (!placeholder.isConnected) return; // Another period or filter was chosen meanwhile.
    if (!html) return sayNotLoaded(placeholder);
    for (const part of [...new DOMParser().parseFromString(html, "text/html").body.children]) {
      page.getElementById(part.id)?.replaceWith(part);
    }
    page.dispatchEvent(new Event("card-shown"));
  }
  return Promise.all([...page.querySelectorAll("[data-load]")].map(load));
}

document.addEventListener("content-shown", () => loadCards(document));
