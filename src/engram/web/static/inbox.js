"use strict";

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

/** New questions are only announced, since they would push away the card that the user is reading. */
async function lookForQuestions(news) {
  const count = Number(await ask("./inbox-count?look=1"));
  if (count <= Number(news.dataset.known)) return;
  if (!one(".item") && !location.search) return location.reload();
  news.hidden = false;
  one(".badge").textContent = count;
}

whenReady(() => {
  all("#news").forEach(lookForQuestions);
  if (new URLSearchParams(location.search).has("at")) all(".item.active").forEach(bringIntoSight);
  one(".principle textarea")?.focus({ preventScroll: true });
  all("form.halves").forEach(countSavings);
  one(".halves #live")?.addEventListener("change", keepTicked);
});
