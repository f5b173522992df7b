// The editable table of fields. Its text area holds the rows as JSON; the inputs have no names and are not sent.
"use strict";

const FILE_TRAITS = ["position", "decimal", "date_format", "other_columns", "optional"];
// A laptop's screen has room for these or for the file's traits.
const MEANING_TRAITS = ["currency", "unit", "conversion", "meaning", "infoobject"];
const TICKS = ["key", "round", "optional"];
const CHOICES = {
  key_figure: [["If number", ""], ["Yes", true], ["No", false]],
  decimal: [["The file's", ""], ["Point", "."], ["Comma", ","]],
};
const HINTS = {
  round: "Round surplus decimals. Otherwise they hold the request.",
  position: "Its characters in fixed-width text, as 11-20.",
  date_format: "Only where it differs from the file's, as MM/DD/YYYY.",
  other_columns: "What some files call the column instead, with a semicolon between the names.",
  optional: "It is empty where a file lacks the column.",
};

class FieldTable {
  constructor(root) {
    this.root = root;
    this.source = root.querySelector("[data-field-rows]");
    this.body = root.querySelector("tbody");
    this.search = root.querySelector("[type=search]");
    this.columns = [...root.querySelectorAll("th[data-trait]")].map((th) => [th.dataset.trait, th.textContent]);
    const { rows } = JSON.parse(this.source.value);
    this.fileSwitch = root.querySelector("[data-file-switch] input");
    if (this.fileSwitch) {
      this.fileSwitch.checked = rows.some((field) => FILE_TRAITS.some((trait) => field[trait]));
      this.source.form.addEventListener("change", ({ target }) => (target === this.fileSwitch || target.name === "type") && this.showColumns());
    }
    this.body.append(...(rows.length ? rows : [{}]).map((field) => Object.assign(this.rowFor(field), { isSaved: true })));
    this.refresh();
    this.showColumns();
    this.body.addEventListener("input", ({ target }) => this.edit(target));
    this.body.addEventListener("change", ({ target }) => target.dataset.trait === "name" && this.follow(target));
    this.body.addEventListener("click", ({ target }) => this.press(target.closest("button")));
    this.body.addEventListener("keydown", (event) => this.goDown(event));
    this.body.addEventListener("paste", (event) => this.paste(event));
    this.search.addEventListener("input", () => this.refresh());
    this.search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    root.querySelector("[data-add]").addEventListener("click", () => this.add().querySelector("input").focus());
  }

  get fields() {
    return [...this.body.rows].map((row) => row.field);
  }

  get isOfFile() {
    return !this.source.form.elements.type || this.kindHas("readsFiles");
  }

  // The choice of a source's kind lists the kinds that have each trait.
  kindHas(trait) {
    const choice = this.source.form.elements.type;
    return Boolean(choice?.dataset[trait]?.split(" ").includes(choice.value));
  }

  isHidden(trait) {
    return (this.fileSwitch?.checked && this.isOfFile ? MEANING_TRAITS : FILE_TRAITS).includes(trait);
  }

  showColumns() {
    if (!this.fileSwitch) return;
    this.fileSwitch.parentElement.hidden = !this.isOfFile;
    for (const row of this.root.querySelector("table").rows) {
      this.columns.forEach(([trait], index) => (row.cells[index + 1].hidden = this.isHidden(trait)));
    }
  }

  rowFor(field) {
    const row = Object.assign(document.createElement("tr"), { field, knownAs: field.name, firstName: field.name });
    row.insertCell().className = "number";
    for (const [trait, title] of this.columns) {
      const cell = Object.assign(row.insertCell(), { hidden: this.isHidden(trait) });
      if (trait === "sample") Object.assign(cell, { className: "muted", textContent: field.sample ?? "" });
      else cell.append(this.inputFor(field, trait, title));
    }
    row.insertCell().append(this.root.querySelector("template").content.cloneNode(true));
    return row;
  }

  inputFor(field, trait, title) {
    const input = document.createElement(trait in CHOICES ? "select" : "input");
    Object.assign(input, { ariaLabel: title, spellcheck: false }).dataset.trait = trait;
    if (trait in HINTS) input.title = HINTS[trait];
    if (TICKS.includes(trait)) return Object.assign(input, { type: "checkbox", checked: Boolean(field[trait]) });
    if (trait in CHOICES) input.append(...CHOICES[trait].map((choice) => new Option(...choice)));
    const list = `${this.source.id}-${["currency", "unit"].includes(trait) ? "fields" : trait}`;
    // The list is attached only when it is wanted, as thousands of inputs with one slow the page down.
    if (document.getElementById(list)) input.addEventListener("focus", () => input.setAttribute("list", list));
    return Object.assign(input, { value: field[trait] ?? "" });
  }

  edit(input) {
    this.take(input);
    this.store();
  }

  take(input) {
    const { field } = input.closest("tr");
    const { trait } = input.dataset;
    if (trait === "key") field.key = input.checked ? Math.max(0, ...this.fields.map(({ key }) => key ?? 0)) + 1 : 0;
    else if (TICKS.includes(trait)) field[trait] = input.checked;
    else if (trait === "decimal") field.decimal = input.value || null;
    else if (trait === "key_figure") field.key_figure = input.value ? input.value === "true" : null;
    else field[trait] = input.value;
  }

  // A renamed field still reads its column, and still is the currency or unit of its amounts.
  follow(input) {
    const row = input.closest("tr");
    const column = row.querySelector("[data-trait=column]");
    const isRenamed = row.knownAs && row.knownAs.toLowerCase() !== input.value.trim().toLowerCase();
    const hasOwnCode = this.kindHas("runsExtractor");
    const isPlaced = row.field.position && !this.source.form.querySelector("[name$=header]")?.checked;
    if (isRenamed && row.isSaved && column?.value === "" && !hasOwnCode && !isPlaced) this.take(Object.assign(column, { value: row.knownAs }));
    for (const other of this.body.querySelectorAll("[data-trait=currency], [data-trait=unit]")) {
      if (row.knownAs && other.value === row.knownAs) this.take(Object.assign(other, { value: input.value }));
    }
    row.knownAs = input.value;
    this.store();
    this.offerNames();
  }

  press(button) {
    if (!button) return;
    const row = button.closest("tr");
    const [before, after] = [this.beside(row, -1), this.beside(row, 1)];
    if (button.dataset.move === "-1") before && row.after(before);
    else if (button.dataset.move === "1") after && row.before(after);
    else {
      ((after ?? before)?.querySelector("[data-remove]") ?? this.root.querySelector("[data-add]")).focus();
      row.remove();
    }
    this.store();
    this.refresh();
  }

  // Another object's fields take the place of empty rows, and of those that were taken over and not edited.
  takeOver(fields) {
    for (const row of [...this.body.rows]) {
      if (row.takenAs === JSON.stringify(row.field) || !Object.values(row.field).some(Boolean)) row.remove();
    }
    const own = new Set(this.fields.map(({ name }) => name?.trim().toLowerCase()));
    const keys = Math.max(0, ...this.fields.map(({ key }) => key ?? 0));
    for (const field of fields.filter(({ name }) => !own.has(name.toLowerCase()))) {
      if (field.key) field.key += keys;
      this.body.append(Object.assign(this.rowFor(field), { takenAs: JSON.stringify(field) }));
    }
    if (!this.body.rows.length) this.add();
    this.store();
    this.refresh();
  }

  setKey(names) {
    for (const row of this.body.rows) {
      row.field.key = names.indexOf(row.firstName) + 1;
      row.querySelector("[data-trait=key]").checked = row.field.key > 0;
    }
    this.store();
  }

  beside(row, step) {
    const shown = [...this.body.rows].filter((each) => !each.hidden);
    return shown[shown.indexOf(row) + step];
  }

  add() {
    this.search.value = "";
    const row = this.body.appendChild(this.rowFor({}));
    this.refresh();
    return row;
  }

  goDown(event) {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    const row = event.target.closest("tr");
    const next = this.beside(row, event.shiftKey ? -1 : 1);
    if (next) next.querySelector(`[data-trait=${event.target.dataset.trait}]`).focus();
    else if (!event.shiftKey && row.field.name) this.add().querySelector("input").focus();
  }

  paste(event) {
    const text = event.clipboardData.getData("text").replace(/\r?\n$/, "");
    if (!/[\t\n]/.test(text)) return;
    event.preventDefault();
    const textInputs = (row) => [...row.querySelectorAll("td:not([hidden]) > input:not([type=checkbox])")];
    let row = event.target.closest("tr");
    const first = textInputs(row).indexOf(event.target);
    text.split(/\r?\n/).forEach((line, offset) => {
      if (offset) row = this.beside(row, 1) ?? this.body.appendChild(this.rowFor({}));
      const cells = line.split("\t");
      textInputs(row).slice(first, first + cells.length).forEach((input, index) => this.take(Object.assign(input, { value: cells[index] })));
    });
    this.store();
    this.refresh();
  }

  store() {
    this.source.value = JSON.stringify({ rows: this.fields });
    this.source.dispatchEvent(new Event("input", { bubbles: true }));
  }

  refresh() {
    const wanted = this.search.value.toLowerCase();
    const rows = [...this.body.rows];
    rows.forEach((row, index) => {
      row.cells[0].textContent = index + 1;
      row.hidden = !["name", "label", "column"].some((trait) => (row.field[trait] ?? "").toLowerCase().includes(wanted));
    });
    const found = rows.filter((row) => !row.hidden).length;
    this.root.querySelector("[data-count]").textContent = wanted ? `${found} of ${rows.length}` : rows.length;
    this.offerNames();
  }

  offerNames() {
    const names = this.fields.filter(({ name }) => name).map(({ name }) => new Option(name));
    document.getElementById(`${this.source.id}-fields`).replaceChildren(...names);
  }
}

document.addEventListener("change", async ({ target }) => {
  if (!target.dataset.fieldsFrom) return;
  const like = target.value;
  const answer = await fetch(`${target.dataset.fieldsFrom}?${new URLSearchParams({ like })}`).catch(() => null);
  const sent = answer?.ok && new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("[data-field-rows]");
  reportConnection(sent ? "" : "The fields could not be fetched. Choose the object again.");
  if (sent && like === target.value) document.querySelector("[data-field-table]").table.takeOver(JSON.parse(sent.value).rows);
});

htmx.onLoad((element) => {
  for (const root of element.querySelectorAll("[data-field-table]")) root.table ??= new FieldTable(root);
});
