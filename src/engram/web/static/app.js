"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within.querySelector(selector);
// The only markup that is ever parsed is what our own server rendered, and so escaped.
const rendered = window.trustedTypes?.createPolicy("engram", { createHTML: (html) => html });
const TYPING_PAUSE_MS = 120;

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

function showFault(text) {
  Object.assign(one("#fault"), { textContent: text, hidden: !text });
}

/** The response's text, or null once the fault is shown. */
async function ask(address, options = {}) {
  try {
    const response = await fetch(address, { ...options, headers: { "X-Requested-With": "fetch" } });
    const text = await response.text();
    if (response.ok) return text;
    showFault(JSON.parse(text).error ?? "Engram failed. Look at its log.");
  } catch (error) {
    if (error.name !== "AbortError") showFault("Engram does not answer. Is it still running?");
  }
  return null;
}

/** Posts without leaving the page, so that a refusal loses nothing that was typed. */
async function post(event) {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const answer = await ask(form.getAttribute("action"), { method: "POST", body });
  if (answer) location.assign(JSON.parse(answer).to);
  else form.ariaBusy = null;
}

function followTyping(form) {
  let timer, underWay;
  async function refresh() {
    underWay?.abort();
    underWay = new AbortController();
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const html = await ask(`${form.dataset.live}?${query}`, { signal: underWay.signal });
    if (html === null) return;
    showFault("");
    one("#live").innerHTML = rendered ? rendered.createHTML(html) : html;
    history.replaceState(null, "", `?${query}`);
  }
  for (const type of ["input", "submit"]) {
    document.addEventListener(type, (event) => {
      if ((event.target.form ?? event.target) !== form) return;
      event.preventDefault();
      clearTimeout(timer);
      timer = setTimeout(refresh, TYPING_PAUSE_MS);
    });
  }
}

function countSavings(form) {
  function count() {
    const before = all("[data-tokens]:checked", form).reduce((sum, box) => sum + Number(box.dataset.tokens), 0);
    const after = Math.ceil(new TextEncoder().encode(form.elements.text.value + form.elements.why.value).length / 4);
    const outcome = after <= before ? `saves about ${before - after}` : `adds about ${after - before}`;
    one("output", form).textContent = after
      ? `${before} tokens become ${after}, which ${outcome}.`
      : `The ticked memories take ${before} tokens.`;
  }
  form.addEventListener("input", count);
  count();
}

/** Moves a ticked memory out of the results, so that the next search does not drop it. */
function keepTicked({ target: box }) {
  one("#chosen").append(box.closest("li"));
  one("#finder").append(Object.assign(document.createElement("input"), { type: "hidden", name: "id", value: box.value }));
  box.focus();
}

function toggle(button) {
  const panel = document.getElementById(button.dataset.opens);
  panel.hidden = !panel.hidden;
  button.ariaExpanded = String(!panel.hidden);
  one("textarea", panel).focus();
}

function activate(item) {
  for (const each of all(".item")) each.classList.toggle("active", each === item);
}

function move(step) {
  const stops = all(one(".item") ? ".item" : "main [data-stop]");
  const at = stops.indexOf(one(".item.active") ?? document.activeElement);
  (at + step < 0 ? one("input[type=search]") : stops[at + step])?.focus();
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = target.matches("input:not([type=checkbox]), textarea, select");
  const inList = target.matches("[data-stop], .item, input[type=search]");
  const step = (inList && { ArrowDown: 1, ArrowUp: -1 }[key]) || (!isTyping && { j: 1, k: -1 }[key]);
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const control = one(`.item.active ${selector}`) ?? all(selector).find((each) => !each.closest(".item"));
  if (step) move(step);
  else if (key === "Escape" && isTyping) target.blur();
  else if (isTyping || event.repeat) return;
  else if (key === "/") one("input[type=search]") ? one("input[type=search]").focus() : location.assign("/ui/");
  else if (control) control.click();
  else return;
  event.preventDefault();
}

document.addEventListener("DOMContentLoaded", () => {
  document.addEventListener("keydown", onKey);
  one("#theme").addEventListener("click", switchTheme);
  for (const form of all("form[method=post]")) form.addEventListener("submit", post);
  for (const button of all("[data-opens]")) button.addEventListener("click", () => toggle(button));
  for (const item of all(".item")) item.addEventListener("focusin", () => activate(item));
  for (const toast of all(".toast")) toast.addEventListener("click", () => (toast.hidden = true));
  for (const field of all("[name=timezone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const graph of all(".graph")) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;
  all("[data-live]").forEach(followTyping);
  one(".principle textarea")?.focus({ preventScroll: true });
  all("form.halves").forEach(countSavings);
  one(".halves #live")?.addEventListener("change", keepTicked);
  all("[data-load]").forEach(async (badge) => (badge.textContent = await ask(badge.dataset.load)));
});
