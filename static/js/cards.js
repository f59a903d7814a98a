// data-load="URL": a slow card is fetched once its page is shown. Each element of the answer replaces the one with its id.
function loadCards(page) {
  async function load(placeholder) {
    const response = await fetch(placeholder.dataset.load).catch(() => null);
    const html = response?.ok && !response.redirected && (await response.text());
    if (!placeholder.isConnected) return; // Another period or filter was chosen meanwhile.
    if (!html) return placeholder.querySelector("[role=status]").replaceChildren("This did not load. Reload the page to try again.");
    for (const part of [...new DOMParser().parseFromString(html, "text/html").body.children]) {
      page.getElementById(part.id)?.replaceWith(part);
    }
    page.dispatchEvent(new Event("card-shown"));
  }
  return Promise.all([...page.querySelectorAll("[data-load]")].map(load));
}

document.addEventListener("content-shown", () => loadCards(document));
