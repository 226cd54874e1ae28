// Showing the page at the address, and keeping it current.

import { inRegion, request } from "./agent.js";
import { $, sleep, tellTimes } from "./dom.js";

let watching = new AbortController();
let shownPath;
export let shownAddress;

export async function fetchPage(address, signal) {
  const reply = await request(address, { signal });
  const page = $("#app", new DOMParser().parseFromString(await reply.text(), "text/html"));
  return { page, index: reply.headers.get("X-Muster-Index"), led: reply.headers.get("X-Muster-Knownleader") !== "false" };
}

// go shows another page.
export function go(address, { replace = false } = {}) {
  const url = inRegion(address);
  history[replace || url.href === location.href ? "replaceState" : "pushState"](null, "", url);
  return refresh();
}

// refresh resolves once the page has been drawn anew, and goes on to follow it.
export function refresh() {
  watching.abort();
  watching = new AbortController();
  return new Promise((drawn) => follow(watching.signal, drawn).finally(drawn));
}

// A hidden tab holds no request open, since a browser has only six connections to a host.
document.addEventListener("visibilitychange", () => (document.hidden ? watching.abort() : refresh()));

async function follow(signal, drawn) {
  let after, failures = 0;
  do {
    const url = new URL(location.href), wait = Number($("#app").dataset.wait ?? 30);
    if (after) {
      url.searchParams.set("index", after);
      url.searchParams.set("wait", `${wait}s`);
    }
    try {
      const { page, index, led } = await fetchPage(url, AbortSignal.any([signal, AbortSignal.timeout((wait + 20) * 1000)]));
      if (signal.aborted) return;
      if (page.dataset.moved) return go(page.dataset.moved, { replace: true });
      const start = performance.now();
      draw(page);
      report(led ? "" : "The servers have no leader. This page may be out of date, and nothing can be changed.");
      drawn();
      [after, failures] = [index, 0];
      // Changes gather meanwhile, so that a busy cluster takes a small share of a server's time and of the browser's.
      await sleep(Math.min(200 + 8 * (Number(page.dataset.cost) + performance.now() - start), 3000), signal);
    } catch (error) {
      if (signal.aborted) return;
      const cause = error.name === "Error" ? `The agent says: ${error.message}.` : "The agent does not answer.";
      report(`${cause} What you see may be out of date. Trying again…`);
      drawn();
      after = undefined;
      await sleep(Math.min(250 * 2 ** failures++, 5000), signal);
    }
  } while (!signal.aborted && !document.hidden);
}

function report(trouble) {
  const banner = $("#trouble");
  if (banner.textContent !== trouble) Object.assign(banner, { textContent: trouble, hidden: !trouble });
}

const isWidget = (node) => node.localName?.startsWith("muster-");

function draw(page) {
  // What has been typed outlasts the object that it was meant for, and a page that fails.
  const draft = $("form[data-precious][data-edited]");
  if (draft && shownAddress === location.href && !$("form[data-precious]", page)) return;
  shownAddress = location.href;
  document.title = `${page.dataset.title} · muster`;
  tellTimes(page);
  if (shownPath === location.pathname) {
    const ignoreActiveValue = document.activeElement.matches("input, textarea"); // of any other element it would skip the children
    Idiomorph.morph($("#app"), page, { ignoreActiveValue, callbacks: { beforeNodeMorphed, beforeNodeRemoved, beforeAttributeUpdated } });
  } else {
    const first = !shownPath;
    shownPath = location.pathname;
    $("#app").replaceWith(page);
    scrollTo(0, 0);
    ($("[autofocus]:not(dialog *)", page) ?? (first ? null : $("#main")))?.focus({ preventScroll: true });
  }
  loadWidgets();
}

export function loadWidgets() {
  for (const widget of document.querySelectorAll(":not(:defined)")) {
    if (!isWidget(widget)) continue;
    import(`./widgets/${widget.localName.slice("muster-".length)}.js`).catch(() => report("A part of this page did not arrive. Load it again."));
  }
}

// A focused field keeps its value, so the rest of its form, which may hold that value's index, has to stay too.
const inUse = (node) => node.matches?.("dialog[open], form[data-edited], form[aria-busy], form[data-precious]:focus-within");

function beforeNodeMorphed(old, fresh) {
  if (!isWidget(old)) return !inUse(old);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  return false;
}

function beforeNodeRemoved(node) {
  return !node.matches?.("dialog[open]");
}

// Whether a section is unfolded is the user's choice.
function beforeAttributeUpdated(name, node) {
  return name !== "open" || node.localName !== "details";
}
