// A form that ends on the sign-in page, an error page or an error message is filled in again on its own page.
// What was typed waits in this tab only, and no password, secret or file is kept.
(() => {
  const NOT_KEPT = "[type=password], [type=file], [type=hidden], button, fieldset, :not([name])";
  const fieldsOf = (form) => [...form.elements].filter((field) => !field.matches(NOT_KEPT));
  const shapeOf = (form) => [form.getAttribute("action"), ...fieldsOf(form).map((field) => field.name)].join();
  const keep = (draft) => sessionStorage.setItem("draft", JSON.stringify(draft));
  const draft = JSON.parse(sessionStorage.getItem("draft"));

  if (document.querySelector("main.alone")) return draft && keep({ ...draft, isUnsent: true });

  sessionStorage.removeItem("draft");
  const isDue = draft?.page === location.pathname && (draft.isUnsent || document.querySelector(".notice.error"));
  const form = isDue && [...document.forms].find((each) => shapeOf(each) === draft.shape);
  for (const [index, field] of form ? fieldsOf(form).entries() : []) {
    const { value, checked } = draft.fields[index];
    if (!field.matches("[type=checkbox], [type=radio]")) field.value = value;
    else if (field.value === value) field.checked = checked;
    field.closest("details")?.setAttribute("open", "");
  }

  document.addEventListener("submit", ({ target }) => {
    if (target.method !== "post") return;
    const fields = fieldsOf(target).map(({ value, checked }) => ({ value, checked }));
    keep({ page: location.pathname, shape: shapeOf(target), fields });
  });
})();
