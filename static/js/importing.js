// The server keeps no uploaded file. So the page is replaced in place, and the chosen files stay chosen for the next try.
const FILES = "input[type=file]";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const chosen = form.querySelector(FILES);
  if (!chosen) return;
  event.preventDefault();
  const body = new FormData(form, event.submitter);
  const buttons = [...form.elements].filter((element) => element.matches("button"));
  for (const button of buttons) button.disabled = true;
  const status = form.querySelector("[role=status]");
  status.textContent = "Importing…";
  try {
    const response = await fetch(location.href, { method: "POST", body, redirect: "manual" });
    if (response.type === "opaqueredirect") return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    page.querySelector(FILES)?.replaceWith(chosen);
    document.querySelector("main").replaceChildren(...page.querySelector("main").childNodes);
    document.dispatchEvent(new Event("content-shown"));
    scrollTo(0, 0);
  } catch {
    // A browser refuses to send a file that was saved again after it was chosen.
    status.textContent = "The upload failed. Choose the files again; nothing is counted twice.";
    chosen.value = "";
    for (const button of buttons) button.disabled = false;
  }
});

// An answer must not be given for other files than the ones that were asked about.
document.addEventListener("change", ({ target }) => target.matches(FILES) && document.querySelector("#questions")?.remove());
