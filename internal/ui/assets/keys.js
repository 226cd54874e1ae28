// The search palette, and the keyboard.

import { $, on } from "./dom.js";
import { fetchPage } from "./view.js";

const palette = $("#palette"), query = $("input", palette), hits = $("#palette-hits");
let searching = new AbortController();
let searched = Promise.resolve();

function openPalette() {
  query.value = "";
  palette.showModal();
  searched = search();
}

async function search() {
  searching.abort();
  const { signal } = (searching = new AbortController());
  try {
    const { page } = await fetchPage(`/ui/search?${new URLSearchParams({ q: query.value })}`, signal);
    hits.replaceChildren($(".hits", page));
    select($("a", hits));
  } catch (error) {
    if (!signal.aborted) hits.replaceChildren(error.message);
  }
}

function select(hit) {
  if (!hit) return;
  $("[aria-selected]", hits)?.removeAttribute("aria-selected");
  hit.ariaSelected = "true";
  hit.scrollIntoView({ block: "nearest" });
  query.setAttribute("aria-activedescendant", hit.id);
}

$("#open-palette").onclick = openPalette;
palette.onclose = () => palette.open || hits.replaceChildren();
query.oninput = () => (searched = search());
palette.onclick = (event) => {
  if (event.target !== query) palette.close();
};
query.onkeydown = async (event) => {
  if (!["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
  event.preventDefault();
  await searched;
  const chosen = $("[aria-selected]", hits);
  if (event.key === "Enter") chosen?.click();
  else select(event.key === "ArrowDown" ? chosen?.nextElementSibling : chosen?.previousElementSibling);
};

// stepRow moves the focus along the rows of the page's tables.
function stepRow(by) {
  const links = [...document.querySelectorAll("main tbody th a")];
  links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
}

let previous;

on("keydown", "html", (_, event) => {
  const { key, target } = event, afterG = previous === "g";
  previous = undefined;
  if (target.closest("dialog, muster-terminal") || event.altKey) return;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "k") return;
    openPalette();
  } else if (target.closest("input, textarea, select")) {
    return;
  } else if (afterG) {
    $(`.menu [data-key="${CSS.escape(key)}"]`)?.click();
  } else if (key === "/") {
    if ($("main [type=search]")) $("main [type=search]").focus();
    else openPalette();
  } else if (key === "j" || key === "k") {
    stepRow(key === "j" ? 1 : -1);
  } else {
    previous = key;
    return;
  }
  event.preventDefault();
});
