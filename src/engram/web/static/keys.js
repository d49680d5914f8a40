"use strict";

const SEEN_SHARE = 0.6; // of the screen, which a card must fill if it is not on it whole

function activate(item) {
  for (const each of all(".item")) each.classList.toggle("active", each === item);
}

function isInSight(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) + 1 >= Math.min(height, SEEN_SHARE * innerHeight);
}

function bringIntoSight(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: element.offsetHeight > SEEN_SHARE * innerHeight ? "start" : "nearest" });
}

/** With nothing marked yet, it starts at what is on the screen. */
function move(step) {
  const stops = all(one(".item") ? ".item" : "main [data-stop]");
  const at = stops.indexOf(one(".item.active") ?? document.activeElement);
  const next = at < 0 && step > 0 ? (stops.find(isInSight) ?? stops[0]) : stops[at + step];
  if (next) bringIntoSight(next);
  else if (step < 0) one("input[type=search]")?.focus();
}

/** A key answers only a card that the user has had before their eyes. */
function use(control) {
  const item = control.closest(".item");
  if (item && !isInSight(item)) bringIntoSight(item);
  else if (!item?.getAnimations().length) control.click();
}

function onKey(event) {
  const { key, target } = event;
  const isTyping = target.matches("input:not([type=checkbox]), textarea, select");
  const isHeld = event.repeat && key === "Enter";
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return isTyping && !isHeld && target.form?.requestSubmit();
  if (isHeld && !target.matches("textarea")) return event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const inList = target.matches("[data-stop], .item, input[type=search]");
  const step = (inList && { ArrowDown: 1, ArrowUp: -1 }[key]) || (!isTyping && { j: 1, k: -1 }[key]);
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const control = one(`.item.active ${selector}`) ?? all(selector).find((each) => !each.closest(".item"));
  if (step) move(step);
  else if (key === "Escape" && isTyping) target.blur();
  else if (isTyping || event.repeat || (key === "Escape" && one(":popover-open"))) return;
  else if (key === "/") one("input[type=search]") ? one("input[type=search]").focus() : location.assign("./search");
  else if (control) use(control);
  else return;
  event.preventDefault();
}

/** The second half of a double click sends no form, whatever has come under the pointer meanwhile. */
function onClick(event) {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
}

whenReady(() => {
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick, true);
  for (const item of all(".item")) item.addEventListener("focusin", () => activate(item));
});
