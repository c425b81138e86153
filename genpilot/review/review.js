const one = (selector, within = document) => within?.querySelector(selector);
const cards = [...document.querySelectorAll("article")];
const [filters, zoom, trouble] = ["#filters", "#zoom", "#trouble"].map((id) => one(id));
let current;
let queue = Promise.resolve();
let typed = null; // What was typed after "e", while the editor was still waiting to open.

// Keys can come faster than replies. Each waits its turn, and so meets the card that it was meant for.
function inTurn(step) {
  queue = queue.then(step).catch((error) => {
    trouble.textContent = error instanceof TypeError ? "Not saved: the review has ended." : error.message;
  });
}

function select(card, scroll = true) {
  current?.classList.remove("current");
  current = card;
  card.classList.add("current");
  history.replaceState({ card: card.id }, "");
  for (const image of card.nextElementSibling?.querySelectorAll("img") ?? []) image.loading = "eager";
  if (zoom.open) enlarge();
  if (!scroll) return;
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "start" });
}

// Once another page is on its way, no key may reach a card of this one.
function leave(url) {
  location.assign(url);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

function move(step) {
  const card = cards[cards.indexOf(current) + step];
  const page = one(step > 0 ? "[rel=next]" : "[rel=prev]");
  return card ? select(card) : page && leave(step > 0 ? page.href : `${page.href}#last`);
}

// A key is for the card that can be seen, however the page has been scrolled.
function follow() {
  const seen = (card) => {
    const { top, bottom } = card.getBoundingClientRect();
    return bottom > innerHeight / 4 && top < (innerHeight * 3) / 4;
  };
  const first = cards.find(seen);
  if (first && !zoom.open && !seen(current) && !document.activeElement.matches("textarea")) select(first, false);
}

function enlarge() {
  zoom.replaceChildren(...[...current.querySelectorAll("figure")].map((each) => each.cloneNode(true)));
  if (!zoom.firstChild) zoom.close();
  else if (!zoom.open) zoom.showModal();
}

async function post(path, content) {
  const reply = await fetch(document.body.dataset.root + path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(content),
  });
  if (!reply.ok) throw new Error(await reply.text());
  const { key, body, tally, link } = await reply.json();
  const changed = cards.filter((card) => card.dataset.key === key);
  // The server has escaped every text in these.
  for (const card of changed) one(".body", card).innerHTML = body;
  one("#tally").innerHTML = tally;
  trouble.textContent = "";
  return { changed, link };
}

async function undo() {
  const { changed, link } = await post("undo", {});
  return changed.length ? select(changed[0]) : leave(link);
}

async function press(card, button) {
  const editor = one(".editor", card);
  const field = one("textarea", card);
  if (button.matches(".edit, .cancel")) {
    zoom.close();
    editor.hidden = button.matches(".cancel");
    field.value = editor.hidden ? field.defaultValue : field.value + (typed ?? "");
    field.setSelectionRange(field.value.length, field.value.length);
    return (editor.hidden ? card : field).focus();
  }
  const { action, candidate } = button.dataset;
  await post("decide", { key: card.dataset.key, action, candidate, text: action === "edit" ? field.value : "" });
  select(card, false);
  card.focus({ preventScroll: true });
  if (action !== "clear") await move(1);
}

const commands = {
  j: () => move(1),
  k: () => move(-1),
  u: undo,
  z: () => (zoom.open ? zoom.close() : enlarge()),
  "/": () => filters?.elements.q.select(),
};

document.addEventListener("click", ({ target }) => {
  const card = target.closest("article");
  const button = target.closest("button:not(.copy)");
  if (target.closest("#zoom")) return zoom.close();
  if (button?.id === "undo") return inTurn(undo);
  if (!card) return;
  select(card, false);
  if (target.matches("img")) enlarge();
  // A second tap finds its button replaced, and must not decide again.
  if (button) inTurn(() => button.isConnected && press(card, button));
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const card = target.closest("article");
  if (target.matches("textarea")) {
    const saves = key === "Enter" && (event.ctrlKey || event.metaKey);
    const button = saves ? one("[data-action=edit]", card) : key === "Escape" && one(".cancel", card);
    if (button && !event.isComposing) inTurn(() => button.isConnected && press(card, button));
    return;
  }
  if (target.matches("input, select")) return key === "Escape" && current?.focus({ preventScroll: true });
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (typed !== null) {
    event.preventDefault();
    typed = key === "Backspace" ? typed.slice(0, -1) : typed + (key.length === 1 ? key : "");
    return;
  }
  if (key === "Enter" && target === current) return one(".row", current).click();
  const name = key.toLowerCase();
  if (!(name in commands || /^[aoex1-3]$/.test(name))) return;
  event.preventDefault();
  if (event.repeat && !"jk".includes(name)) return;
  if (name === "e") typed = "";
  inTurn(() => {
    if (name in commands) return commands[name]();
    const button = one(`button[data-key="${name}"], button[data-also="${name}"]`, current);
    const editing = one(".editor:not([hidden])", current) && name !== "e";
    const done = editing ? one("textarea", current).focus() : button && press(current, button);
    if (name === "e") typed = null;
    return done;
  });
});

addEventListener("scroll", follow, { passive: true });
addEventListener("beforeunload", (event) => {
  const drafts = [...document.querySelectorAll("textarea")].filter((field) => field.value !== field.defaultValue);
  if (drafts.some((field) => field.checkVisibility())) event.preventDefault();
});
filters?.addEventListener("change", ({ target }) => target.matches("select") && filters.submit());
addEventListener("pageshow", (event) => event.persisted && location.reload());

const left = history.state && document.getElementById(history.state.card);
if (left) select(left, false);
else if (location.hash === "#last" && cards.length) select(cards.at(-1));
else if (cards.length) select(cards[0], false);
current?.focus({ preventScroll: true });
