"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within.querySelector(selector);
// The only markup that is ever parsed is what our own server rendered, and so escaped.
const rendered = window.trustedTypes?.createPolicy("engram", { createHTML: (html) => html });
const whenReady = (start) => document.addEventListener("DOMContentLoaded", start);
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
    if (one("#log-in")) one("#log-in").hidden = response.status !== 401;
    if (response.ok) return text;
    showFault(JSON.parse(text).error ?? "Engram failed. Look at its log.");
  } catch (error) {
    if (error.name !== "AbortError") showFault("Engram does not answer. Is it still running?");
  }
  return null;
}

/** Posts without leaving the page, so that a refusal loses nothing that was typed. A page sends one form at a time. */
async function post(event) {
  const form = event.target;
  if (form.getAttribute("method") !== "post" || event.defaultPrevented) return;
  event.preventDefault();
  if (one("form[aria-busy]")) return;
  form.ariaBusy = "true";
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const answer = await ask(form.getAttribute("action"), { method: "POST", body });
  const { to, said } = JSON.parse(answer ?? "{}");
  // Reloading keeps the place on the page.
  if (to && form.matches(".stays") && new URL(to, location).href === location.href) return location.reload();
  if (to) return location.assign(to);
  if (said) one("output", form).textContent = said;
  form.ariaBusy = null;
}

/** The login page goes on by itself once another tab has logged in. */
async function goOnIfLoggedIn() {
  const to = one("[data-then]")?.dataset.then;
  if (to && (await fetch(to, { method: "HEAD" }).catch(() => null))?.ok) location.replace(to);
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

whenReady(() => {
  document.addEventListener("submit", post);
  addEventListener("pageshow", (event) => event.persisted && one("form[aria-busy]") && location.reload());
  addEventListener("focus", goOnIfLoggedIn);
  one("#theme").addEventListener("click", switchTheme);
  for (const toast of all(".toast")) toast.addEventListener("click", () => (toast.hidden = true));
  for (const field of all("[name=timezone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  all("[data-live]").forEach(followTyping);
  all("[data-load]").forEach(async (badge) => (badge.textContent = await ask(badge.dataset.load)));
});
