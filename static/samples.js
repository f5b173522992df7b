// Puts the sample's values beside the rules, and runs the editor's code on the sample.
"use strict";

// One pass over the table. As a swap for each cell, 300 rules would take seconds.
function fillSampleCells() {
  const sent = document.getElementById("sample-cells")?.content.children ?? [];
  const byField = new Map([...sent].map((cell) => [cell.dataset.field, cell]));
  for (const cell of document.querySelectorAll(".rules td.sample")) {
    const value = byField.get(cell.parentElement.dataset.field)?.cloneNode(true);
    value?.removeAttribute("data-field");
    cell.replaceChildren(...(value ? [value] : []));
  }
}

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target.id === "sample-state") {
    fillSampleCells();
    htmx.trigger(document.body, "sample-shown");
  }
  if (detail.requestConfig?.elt.id === "run-on-sample") showsTrial = true;
});

document.addEventListener("htmx:oobAfterSwap", ({ detail }) => {
  if (detail.target.id !== "rules") return;
  fillSampleCells();
  htmx.trigger("#sample", "rules-saved");
});

// The result lies below the editor. It is brought into view once, when it is complete.
let showsTrial = false;

document.addEventListener("htmx:afterSettle", () => {
  const trial = document.getElementById("trial");
  if (!showsTrial || trial.querySelector("[hx-trigger]")) return;
  showsTrial = false;
  const hidden = trial.getBoundingClientRect().top + Math.min(trial.offsetHeight, 380) - innerHeight;
  if (hidden > 0) scrollBy({ top: hidden });
});

document.addEventListener("click", ({ target }) => {
  const id = target.closest("[data-presses]")?.dataset.presses;
  if (id) document.getElementById(id)?.click();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.getElementById("run-on-sample")?.click();
});
