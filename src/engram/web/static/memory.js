"use strict";

function toggle(button) {
  const panel = document.getElementById(button.dataset.opens);
  panel.hidden = !panel.hidden;
  button.ariaExpanded = String(!panel.hidden);
  one("textarea", panel).focus();
}

whenReady(() => {
  for (const button of all("[data-opens]")) button.addEventListener("click", () => toggle(button));
  for (const graph of all(".graph")) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;
});
