document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const text = target.closest(".passage").querySelector(".text");
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text);
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
