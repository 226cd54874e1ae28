// Small helpers for the document.

export const $ = (selector, within = document) => within.querySelector(selector);

// element makes one. Its children may be strings, which stay text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// on handles an event at any element that matches, now or later.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

// sleep ends early if the signal does.
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      signal?.removeEventListener("abort", end);
      resolve();
    };
    setTimeout(end, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", end);
  });
}

export function toast(text, tone = "good") {
  const note = element("p", { className: `toast ${tone}`, onclick: () => note.remove() }, text);
  if (tone === "bad") note.append(element("button", { className: "plain small" }, "Dismiss"));
  else setTimeout(() => note.remove(), 4000);
  $("#toasts").append(note);
}

const units = [[86400, "d"], [3600, "h"], [60, "min"]];

// tellTimes words each moment within an element relative to now.
export function tellTimes(within = document) {
  for (const time of within.querySelectorAll("time[datetime]")) {
    const at = new Date(time.dateTime), past = (Date.now() - at) / 1000, seconds = Math.abs(past);
    const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
    const span = `${Math.floor(seconds / size)} ${unit}`;
    const text = seconds < 3 ? "just now" : past > 0 ? `${span} ago` : `in ${span}`;
    if (time.textContent !== text) time.textContent = text;
  }
}

on("mouseover", "time[datetime]", (time) => (time.title = new Date(time.dateTime).toLocaleString()));
