"use strict";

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
  else if (key === "/") one("input[type=search]") ? one("input[type=search]").focus() : location.assign("./search");
  else if (control) control.click();
  else return;
  event.preventDefault();
}

whenReady(() => {
  document.addEventListener("keydown", onKey);
  for (const item of all(".item")) item.addEventListener("focusin", () => activate(item));
});
