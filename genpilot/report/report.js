const filters = document.querySelector("#filters");
const cards = [...document.querySelectorAll("article")];

function filter() {
  const { status, pattern, search } = Object.fromEntries(new FormData(filters));
  const words = search.toLowerCase().split(/\s+/);
  for (const card of cards) {
    const passages = [...card.querySelectorAll(".text")];
    const text = passages.map((each) => each.textContent.toLowerCase()).join(" ");
    card.hidden = !(
      (!status || card.dataset.status === status) &&
      (!pattern || card.dataset.patterns.split(" ").includes(pattern)) &&
      words.every((word) => text.includes(word))
    );
  }
  document.querySelector("#shown").textContent = cards.filter((card) => !card.hidden).length;
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", filter);
for (const link of document.querySelectorAll("[data-pattern]")) {
  link.addEventListener("click", () => {
    filters.reset();
    filters.elements.pattern.value = link.dataset.pattern;
    filter();
  });
}
