// The table of rules, and forms whose parts depend on a choice.
"use strict";

function applyChoices() {
  for (const part of document.querySelectorAll("[data-shown-by]")) {
    const choices = part.dataset.shownBy.split(" ").map((name) => part.closest("form").elements[name]);
    part.hidden = !choices.some((choice) => part.dataset.shownFor.split(" ").includes(choice.value));
  }
  for (const select of document.querySelectorAll("select[data-group-by]")) {
    const chosen = select.value;
    const shown = select.form.elements[select.dataset.groupBy].value;
    for (const group of select.querySelectorAll("optgroup")) group.hidden = group.disabled = group.label !== shown;
    const options = [...select.querySelectorAll(":scope > option, optgroup:enabled > option")];
    (options.find((option) => option.value === chosen) ?? options[0]).selected = true;
  }
}

function countTicks() {
  const note = document.getElementById("ticked");
  if (!note) return;
  const boxes = [...document.querySelectorAll("[name=fields]")];
  const count = boxes.filter((box) => box.checked).length;
  note.textContent = count ? `to the ${count === 1 ? "ticked field" : `${count} ticked fields`}` : "to all fields that fit";
  Object.assign(document.getElementById("tick-all"), {
    checked: count === boxes.length,
    indeterminate: count > 0 && count < boxes.length,
  });
}

// Saving a rule draws the table anew.
let ticked = new Set();

function restoreTicks() {
  for (const box of document.querySelectorAll("[name=fields][form=bulk]")) box.checked ||= ticked.has(box.value);
  if (document.getElementById("tick-all")) countTicks();
}

// An address that ends in #L12 opens the code at that line; #L12:input, the code of that name.
function goToLine() {
  const [, line, name = ""] = location.hash.match(/^#L(\d+)(?::(\w+))?$/) ?? [];
  const shown = [...document.querySelectorAll("textarea[data-editor]")].filter(({ editor }) => editor?.container.offsetParent);
  const editor = line && shown.find(({ id }) => id.includes(name))?.editor;
  if (!editor) return;
  editor.gotoLine(Number(line), 0);
  editor.focus();
}

function selectRow(row) {
  for (const other of document.querySelectorAll(".rules tr")) other.classList.toggle("selected", other === row);
}

applyChoices();
htmx.onLoad(applyChoices);
document.addEventListener("htmx:load", goToLine, { once: true });

document.addEventListener("htmx:beforeSwap", () => {
  ticked = new Set([...document.querySelectorAll("[name=fields][form=bulk]:checked")].map((box) => box.value));
});
document.addEventListener("htmx:afterSwap", restoreTicks);

// A saved rule replaces the table, which would start again at its first row.
let scrolledBy = 0;
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  if (detail.target.id === "rules") scrolledBy = detail.target.querySelector(".scroll")?.scrollTop ?? 0;
});
document.addEventListener("htmx:oobAfterSwap", ({ detail }) => {
  if (detail.target.id === "rules") detail.target.querySelector(".scroll")?.scrollTo({ top: scrolledBy });
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "tick-all") {
    for (const box of document.querySelectorAll("[name=fields]")) box.checked = target.checked;
  }
  countTicks();
  applyChoices();
});

document.addEventListener("click", (event) => {
  const cell = event.target.closest(".rules tbody :is(td, th):not(:first-child)");
  if (cell && !event.target.closest("a")) cell.parentElement.querySelector("a").click();
  const closer = event.target.closest("[data-close-panel]");
  if (!closer) return;
  event.preventDefault();
  if (!mayReplace(document.getElementById("panel"))) return;
  history.replaceState(null, "", closer.href);
  document.querySelector(".rules .selected a")?.focus();
  selectRow(null);
  htmx.swap("#panel", "", { swapStyle: "innerHTML" });
});

// The full editor shows what is saved, so what was typed here is saved on the way there.
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-saves-first]");
  if (!link || !unsavedForms().includes(link.closest("form"))) return;
  event.preventDefault();
  document.getElementById(link.dataset.savesFirst).click();
});

document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  const row = target.closest(".rules tr");
  if (!row || !detail.successful) return;
  selectRow(row);
  document.getElementById("rule-type")?.focus();
});

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.filter) return;
  const wanted = target.value.toLowerCase();
  for (const group of document.querySelectorAll(`${target.dataset.filter} details`)) {
    for (const entry of group.querySelectorAll("li")) entry.hidden = !entry.textContent.toLowerCase().includes(wanted);
    group.hidden = !group.querySelector("li:not([hidden])");
    group.open = Boolean(wanted);
  }
});

// The list of transformations links to the question that comes before an expert routine.
if (location.hash === "#expert") {
  history.replaceState(null, "", location.pathname + location.search);
  document.querySelector('[data-open-dialog="expert"]')?.click();
}
