// Small behaviours that markup asks for with data attributes.

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(except)) menu.open = false;
}

document.addEventListener("click", async ({ target }) => {
  closeMenus(target);
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-copy]")) {
    getSelection().selectAllChildren(target.previousElementSibling);
    // Without HTTPS there is no clipboard, and the selection is left for the user to copy.
    await navigator.clipboard?.writeText(target.previousElementSibling.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

document.addEventListener("keyup", ({ key, target }) => key === "Tab" && closeMenus(target));

document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  target.closest(".menu")?.querySelector("summary").focus();
  closeMenus(null);
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", async ({ target }) => {
  if (target.closest("[data-autosubmit]")) {
    sessionStorage.setItem("focus", target.id);
    target.form.requestSubmit();
  }
  if (target.matches("[data-values-url]")) {
    const choices = target.form.querySelector("[data-values]");
    const dimension = target.value;
    const { values } = await (await fetch(`${target.dataset.valuesUrl}?dimension=${dimension}`)).json();
    if (dimension !== target.value) return;
    choices.replaceChildren(...values.map((value) => new Option(value || "(not set)", value)));
    Object.assign(choices, { name: dimension, disabled: false });
  }
});

// data-reload-when="URL": reload once that address answers {"ready": true}.
setInterval(async () => {
  const url = document.querySelector("[data-reload-when]")?.dataset.reloadWhen;
  if (!url || document.hidden) return;
  const response = await fetch(url);
  if (response.ok && !response.redirected && (await response.json()).ready) location.reload();
}, 2000);

// data-watch="URL": that address gives this element anew, and leaves the attribute out once nothing more will change.
setInterval(async () => {
  const watched = document.querySelector("[data-watch]");
  if (!watched || document.hidden) return;
  const response = await fetch(watched.dataset.watch);
  if (!response.ok || response.redirected) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body.firstElementChild;
  if (!fresh.isEqualNode(watched)) watched.replaceWith(fresh);
}, 2000);

// Back shows a page with its fields as they were left, which is not what its chart shows.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of document.querySelectorAll("form[data-autosubmit]")) form.reset();
});

document.addEventListener("content-shown", () => {
  // A field that submitted its form gets the keyboard back.
  document.getElementById(sessionStorage.getItem("focus"))?.focus();
  sessionStorage.removeItem("focus");
});

// A table that scrolls sideways must be reachable by keyboard.
function markScrollingTables() {
  for (const table of document.querySelectorAll(".table-wrap")) {
    if (table.scrollWidth > table.clientWidth) table.tabIndex = 0;
  }
}
for (const shown of ["content-shown", "card-shown"]) document.addEventListener(shown, markScrollingTables);
addEventListener("resize", markScrollingTables);
