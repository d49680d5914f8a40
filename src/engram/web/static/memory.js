"use strict";

/** Of the panels that a row of buttons opens, one shows at a time. */
function toggle(button) {
  for (const each of all("[data-opens]", button.parentElement)) {
    const panel = document.getElementById(each.dataset.opens);
    panel.hidden = each !== button || !panel.hidden;
    each.ariaExpanded = String(!panel.hidden);
    if (!panel.hidden) one("textarea, select", panel).focus();
  }
}

/** An identity is an invariant, and an invariant is global. The form says so before it is sent. */
function followLayer(form) {
  const { kind, layer, scope } = form.elements;
  const note = one("[data-invariant]", form);
  let [layerBefore, scopeBefore] = [null, null];
  form.addEventListener("change", ({ target }) => {
    if (target === layer) layerBefore = null;
    if (target === kind && kind.value === "identity") [layerBefore, layer.value] = [layer.value, "invariant"];
    else if (target === kind && layerBefore !== null) [layer.value, layerBefore] = [layerBefore, null];
    if (!note || ![kind, layer].includes(target)) return;
    if (layer.value === "invariant" && scope.value !== "global") [scopeBefore, scope.value] = [scope.value, "global"];
    else if (layer.value !== "invariant" && scopeBefore !== null) [scope.value, scopeBefore] = [scopeBefore, null];
    note.hidden = scopeBefore === null;
  });
}

const ticks = () => all(".tick input").filter((box) => !box.closest("details:not([open])"));
let lastTicked;

function showSelection() {
  const bar = one("#selection");
  const count = all(".tick :checked").length;
  if (!bar) return;
  bar.hidden = !count;
  one("output", bar).textContent = `${count} selected`;
  for (const button of all("[name=do]", bar)) button.disabled = !count;
}

/** With `isRange`, those between it and the last one follow it. */
function ticked(box, isRange) {
  const boxes = ticks();
  const [from, to] = [boxes.indexOf(lastTicked), boxes.indexOf(box)].sort((a, b) => a - b);
  if (isRange && from >= 0) for (const each of boxes.slice(from, to + 1)) each.checked = box.checked;
  lastTicked = box;
  showSelection();
}

function onSelectingClick({ target, shiftKey }) {
  if (target.matches(".tick input")) ticked(target, shiftKey);
  if (!target.dataset.ticks) return;
  const isAll = target.dataset.ticks === "all";
  for (const box of isAll ? ticks() : all(".tick input")) box.checked = isAll;
  showSelection();
}

function onSelectingKey({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
  const box = target.closest("li")?.querySelector(".tick input");
  if (!box || key.toLowerCase() !== "x" || ctrlKey || metaKey || altKey) return;
  box.checked = !box.checked;
  ticked(box, shiftKey);
}

whenReady(() => {
  for (const button of all("[data-opens]")) button.addEventListener("click", () => toggle(button));
  for (const graph of all(".graph")) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;
  all("form.editor").forEach(followLayer);
  one(".editor.first textarea")?.focus();
  if (location.hash === "#editor") one("[data-opens=editor]")?.click();
  document.addEventListener("click", onSelectingClick);
  document.addEventListener("keydown", onSelectingKey);
});
