// Keeps the page current by replacing its `data-live` parts. The page also works without this.
const PERIOD = 10_000;
const form = document.querySelector("form");
let timer, pending;

async function update() {
  clearTimeout(timer);
  pending?.abort();
  const mine = (pending = new AbortController());
  timer = setTimeout(() => mine.abort(), PERIOD);
  let reached = false;
  try {
    const answer = await fetch(location.origin + location.pathname + location.search, { signal: mine.signal });
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    reached = fresh.getElementById("updated") !== null; // and not a proxy's error or login page
    if (reached) show(fresh);
  } catch {
    // The banner says so.
  }
  if (mine !== pending) return;
  document.getElementById("unreachable").hidden = reached;
  schedule(PERIOD);
}

function show(fresh) {
  const { scrollX, scrollY } = window;
  document.title = fresh.title;
  for (const open of document.querySelectorAll("details[open]")) fresh.getElementById(open.id)?.setAttribute("open", "");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next.isEqualNode(part)) continue;
    const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
    part.replaceWith(next);
    if (focused) [...next.querySelectorAll("a, summary")].find((one) => one.outerHTML === focused)?.focus({ preventScroll: true });
  }
  scrollTo(scrollX, scrollY);
}

function schedule(delay) {
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(update, delay);
}

form?.addEventListener("input", ({ target }) => {
  if (!target.validity.valid) return;
  const query = new URLSearchParams(location.search);
  query.delete("page");
  if (target.value) query.set(target.name, target.value);
  else query.delete(target.name);
  history.replaceState(null, "", `?${query}`);
  schedule(200);
});
form?.addEventListener("submit", (event) => {
  event.preventDefault();
  update();
});
document.addEventListener("visibilitychange", () => schedule(0));
schedule(PERIOD);
