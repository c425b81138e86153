const filters = document.querySelector("#filters");
const cards = [...document.querySelectorAll("article")];

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  const { status, pattern, search } = Object.fromEntries(new FormData(filters));
  for (const card of cards) {
    card.hidden = !(
      (!status || card.dataset.status === status) &&
      (!pattern || card.dataset.patterns.split(" ").includes(pattern)) &&
      card.dataset.text.toLowerCase().includes(search.trim().toLowerCase())
    );
  }
  document.querySelector("#shown").textContent = cards.filter((card) => !card.hidden).length;
});
