// Forms, dialogs and filters.

import { random, request } from "./agent.js";
import { $, element, on, tellTimes, toast } from "./dom.js";
import { go, loadWidgets, refresh, shownAddress } from "./view.js";

// send resolves to the outcome of a form of the agent's.
export async function send(action, fields) {
  try {
    return await (await request(action, { method: "POST", body: new URLSearchParams(fields) })).json();
  } catch (error) {
    return { Error: error.name === "Error" ? error.message : "The agent did not answer, so this may or may not have taken effect." };
  }
}

export function confirmed(question, label, dangerous) {
  const dialog = $("#confirm"), yes = $("[data-close=yes]", dialog);
  $("h2", dialog).textContent = `${label}?`;
  $("p", dialog).textContent = question;
  Object.assign(yes, { textContent: label, className: dangerous ? "primary danger" : "primary" });
  dialog.returnValue = "";
  dialog.showModal();
  // The event of the last question's closing may come only now.
  return new Promise((resolve) => (dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes")));
}

// A form marked data-precious holds more than one would care to type again.
const unsaved = () => $("form[data-precious][data-edited=typed]");
export const mayLeave = () => !unsaved() || confirmed("What you have written here will be lost.", "Leave", true);
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());

// A step through the history cannot be refused, so it is undone, and taken again if the user agrees.
addEventListener("popstate", async () => {
  const form = unsaved(), page = (address) => address.split("#")[0];
  if (!form || page(location.href) === page(shownAddress)) return refresh();
  history.pushState(null, "", shownAddress);
  if (!(await mayLeave())) return;
  release(form);
  history.back();
});

on("submit", "form", async (form, event) => {
  event.preventDefault();
  const button = event.submitter ?? $("button", form);
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if (!action || form.hasAttribute("aria-busy")) return;
  // The fields are taken before the question, so that a live update cannot change what is agreed to.
  const fields = new FormData(form, event.submitter), question = button.dataset.confirm ?? form.dataset.confirm;
  if (question && !(await confirmed(question, button.textContent.trim(), button.matches(".danger")))) return;
  if ("oidc" in form.dataset) setOutForProvider(fields);

  form.setAttribute("aria-busy", "true");
  const outcome = await send(action, fields), result = $(".result", form);
  form.removeAttribute("aria-busy");
  if (outcome.Error && !result) return toast(outcome.Error, "bad");
  if (outcome.Toast) toast(outcome.Toast);
  if (outcome.Error || outcome.HTML) return showResult(form, result, outcome);
  release(form);
  form.closest("dialog")?.close();
  if ("oidc" in form.dataset) location.assign(outcome.Go);
  else if (outcome.Go) go(outcome.Go);
  else refresh();
});

function showResult(form, result, outcome) {
  form.dataset.edited ??= "";
  if (outcome.HTML) result.innerHTML = outcome.HTML;
  else result.replaceChildren(element("p", { className: "notice bad", role: "alert" }, outcome.Error));
  tellTimes(result);
  loadWidgets();
  result.scrollIntoView({ block: "nearest" });
}

// release gives a form back to live updates.
function release(form) {
  HTMLFormElement.prototype.reset.call(form);
  delete form.dataset.edited;
  $(".result", form)?.replaceChildren();
}

on("input", "form[action]", (form) => {
  form.dataset.edited = "typed";
  $("[data-until-edited]", form)?.remove();
});
on("click", "[data-dialog]", (button) => {
  const dialog = document.getElementById(button.dataset.dialog);
  dialog.onclose = () => dialog.open || dialog.querySelectorAll("form").forEach(release);
  dialog.showModal();
});
on("click", "[data-close]", (button) => button.closest("dialog").close(button.dataset.close));

on("input", "form[data-filters]", (form) => {
  const url = new URL(location.href);
  url.searchParams.delete("page");
  for (const [name, value] of new FormData(form)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  go(url, { replace: true });
});

on("click", "[data-copy]", async (button) => {
  if (!navigator.clipboard) return toast("A browser lets only a page served over HTTPS copy.", "bad");
  await navigator.clipboard.writeText(button.dataset.copy);
  toast("Copied");
});

const accountPath = "/ui/settings/tokens";

// setOutForProvider remembers what this tab will need when an identity provider sends it back.
function setOutForProvider(fields) {
  fields.set("nonce", random());
  fields.set("origin", location.origin);
  const then = location.pathname === accountPath ? "/ui/" : location.href;
  sessionStorage.musterVisit = JSON.stringify({ ...Object.fromEntries(fields), then });
}

// signInByAddress uses up a one-time token or a provider's answer in the address, and takes it out of the history.
export async function signInByAddress() {
  const url = new URL(location.href), query = Object.fromEntries(url.searchParams);
  let outcome;
  if (query.ott) {
    url.searchParams.delete("ott");
    history.replaceState(null, "", url);
    outcome = await send("/ui/do/one-time", { ott: query.ott });
  } else if (url.pathname === accountPath && (query.code || query.error) && sessionStorage.musterVisit) {
    const visit = JSON.parse(sessionStorage.musterVisit);
    delete sessionStorage.musterVisit;
    history.replaceState(null, "", visit.then);
    outcome = query.error ? { Error: query.error_description ?? query.error } : await send("/ui/do/oidc-complete", { ...query, ...visit });
  }
  if (outcome?.Error) toast(`Cannot sign in: ${outcome.Error}`, "bad");
}
