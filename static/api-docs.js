// Swagger UI brings a dark theme of its own, which it applies by this class.
document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

SwaggerUIBundle({
  dom_id: "#api-docs",
  spec: JSON.parse(document.getElementById("api-schema").textContent),
  deepLinking: false,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
});
