// A meaning's table of values. The form holds it as one JSON text, so that its size meets no limit on form fields.
"use strict";

const ROWS_SHOWN = 200;
const source = document.querySelector("[data-grid]");
const grid = JSON.parse(source.value);
const table = document.querySelector("table.values");
const search = document.getElementById("value-search");

function store() {
  source.value = JSON.stringify(grid);
  source.dispatchEvent(new Event("input", { bubbles: true }));
}

function addRow() {
  grid.rows.push(["", ...grid.languages.map(() => "")]);
}

function inputFor(cells, index, label) {
  const input = Object.assign(document.createElement("input"), { value: cells[index], ariaLabel: label });
  input.addEventListener("input", () => {
    cells[index] = input.value;
    store();
  });
  return input;
}

function paste(event, cells, column) {
  const text = event.clipboardData.getData("text").replace(/\r?\n$/, "");
  if (!/[\t\n]/.test(text)) return;
  event.preventDefault();
  const first = grid.rows.indexOf(cells);
  text.split(/\r?\n/).forEach((line, offset) => {
    // While a search hides rows, the next row of the table may be one that the user cannot see.
    if (offset && search.value) grid.rows.splice(first + offset, 0, cells.map(() => ""));
    if (first + offset === grid.rows.length) addRow();
    line.split("\t").forEach((cell, index) => {
      while (column + index > grid.languages.length) addLanguage();
      grid.rows[first + offset][column + index] = cell;
    });
  });
  store();
  draw();
}

function addLanguage() {
  grid.languages.push("");
  for (const cells of grid.rows) cells.push("");
}

function drawHead(isDomain) {
  const head = document.createElement("tr");
  const languages = grid.languages.map((_, index) =>
    Object.assign(inputFor(grid.languages, index, `Language ${index + 1}`), { placeholder: "DE" }),
  );
  const titles = isDomain ? languages.map((input) => ["Text in ", input]) : [["Text"]];
  for (const title of [["Value"], ...titles]) head.appendChild(document.createElement("th")).append(...title);
  head.insertCell().className = "shrink";
  table.tHead.replaceChildren(head);
}

function drawRow(cells, isDomain) {
  const row = table.tBodies[0].insertRow();
  cells.slice(0, isDomain ? undefined : 2).forEach((_, column) => {
    const input = inputFor(cells, column, column ? `Text ${column}` : "Value");
    input.addEventListener("paste", (event) => paste(event, cells, column));
    row.insertCell().append(input);
  });
  const remove = document.getElementById("remove-value").content.firstElementChild.cloneNode(true);
  remove.addEventListener("click", () => {
    grid.rows.splice(grid.rows.indexOf(cells), 1);
    store();
    draw();
  });
  row.insertCell().append(remove);
}

function draw() {
  if (!grid.rows.length) addRow();
  const isDomain = source.form.elements.type.value === "domain";
  const wanted = search.value.toLowerCase();
  const found = grid.rows.filter((cells) => cells.some((cell) => cell.toLowerCase().includes(wanted)));
  // The last row is always shown, as that is where a new value is typed.
  const shown = found.filter((_, index) => index < ROWS_SHOWN - 1 || index === found.length - 1);
  drawHead(isDomain);
  table.tBodies[0].replaceChildren();
  for (const cells of shown) drawRow(cells, isDomain);
  document.getElementById("value-count").textContent =
    shown.length < grid.rows.length ? `Showing ${shown.length} of ${grid.rows.length.toLocaleString("en")} values; search to find others.` : "";
}

document.getElementById("add-value").addEventListener("click", () => {
  search.value = "";
  addRow();
  draw();
  table.querySelector("tbody tr:last-child input").focus();
});

document.getElementById("add-language").addEventListener("click", () => {
  addLanguage();
  draw();
  table.querySelector("thead th:last-of-type input").focus();
});

search.addEventListener("input", draw);
source.form.elements.type.addEventListener("change", draw);
draw();
