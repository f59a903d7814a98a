// An export says nothing of when it was taken, and an upload does not carry the file's date.
document.querySelector("input[type=file]")?.addEventListener("change", ({ target: { files, form } }) => {
  form.elements.exported_at.value = files.length ? new Date(files[0].lastModified).toISOString() : "";
});
