// The shell: links, the theme, and the first page.

import { $, on, tellTimes } from "./dom.js";
import { mayLeave, signInByAddress } from "./forms.js";
import "./keys.js";
import { go, refresh } from "./view.js";

const root = document.documentElement;

if (localStorage.musterTheme) root.dataset.theme = localStorage.musterTheme;
$("#toggle-theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.musterTheme = root.dataset.theme === system ? "" : root.dataset.theme;
};

const label = $("#label");
if (label) Object.assign(label.style, { backgroundColor: label.dataset.background, color: label.dataset.color });

const toggleMenu = $("#toggle-menu");
const showMenu = (shown) => (toggleMenu.ariaExpanded = String(root.classList.toggle("menu-open", shown)));
toggleMenu.onclick = () => showMenu();

on("click", "a[href]", async (link, event) => {
  const ours = link.origin === location.origin && link.pathname.startsWith("/ui/") && !link.hash && !link.hasAttribute("download");
  if (!ours || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  showMenu(false);
  if (await mayLeave()) go(link.href);
});

// A row stands for the link that heads it.
on("click", "tbody tr", (row, event) => {
  if (!event.target.closest("a, button, input, select, summary, dialog") && getSelection().isCollapsed) $("th a", row)?.click();
});

setInterval(() => document.hidden || tellTimes(), 1000);
await signInByAddress();
refresh();
