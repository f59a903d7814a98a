// Swagger UI brings a dark theme of its own, which it applies by this class.
const dark = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followTheme);
followTheme();

SwaggerUIBundle({
  dom_id: "#api-docs",
  spec: JSON.parse(document.getElementById("api-schema").textContent),
  deepLinking: false,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
});
