// The page that proposes a source for a file.
"use strict";

// The boundaries of fixed-width columns. Each is the number of characters before it.
class Marks {
  constructor(root) {
    this.root = root;
    this.input = root.closest("form").elements.boundaries;
    this.boundaries = new Set(this.input.value.split(",").filter(Boolean).map(Number));
    const lines = root.querySelector(".marked-lines");
    const rows = lines.textContent.split("\n").map((line) => [...line]);
    this.width = Math.max(10, ...rows.map((row) => row.length));
    // A tab or a wide character is one character of the line, and so must take one place.
    const place = (sign) => (/[ -~]/.test(sign) ? sign : Object.assign(document.createElement("i"), { textContent: sign < " " ? "·" : sign }));
    lines.replaceChildren();
    for (const row of rows) lines.append(...row.map(place), "\n");
    lines.normalize();
    const tens = Array.from({ length: Math.ceil(this.width / 10) }, (_, ten) => `${ten * 10 + 10}`.padStart(10));
    root.querySelector(".ruler").textContent = `${tens.join("")}\n${"....:....|".repeat(tens.length)}`;
    root.style.width = `${tens.length * 10}ch`;
    root.ariaValueMax = this.width;
    this.columns = tens.length * 10;
    this.cursor = root.appendChild(Object.assign(document.createElement("b"), { className: "cursor" }));
    this.moveTo(Math.min(this.width, ...this.boundaries));
    root.addEventListener("pointermove", (event) => this.moveTo(this.placeOf(event)));
    root.addEventListener("click", (event) => event.detail < 2 && (this.moveTo(this.placeOf(event)), this.toggle()));
    root.addEventListener("keydown", (event) => this.press(event));
    this.draw();
  }

  placeOf({ clientX }) {
    const { left, width } = this.root.getBoundingClientRect();
    return Math.round(((clientX - left) / width) * this.columns);
  }

  moveTo(place) {
    this.place = Math.min(Math.max(place, 1), this.width);
    this.cursor.style.left = `${this.place}ch`;
    this.root.ariaValueNow = this.place;
    this.root.ariaValueText = `${this.boundaries.has(this.place) ? "A boundary" : "No boundary"} after character ${this.place}`;
  }

  press(event) {
    const step = event.shiftKey ? 10 : 1;
    const places = { ArrowLeft: this.place - step, ArrowRight: this.place + step, Home: 1, End: this.width };
    if (event.key in places) this.moveTo(places[event.key]);
    else if ([" ", "Enter"].includes(event.key)) this.toggle();
    else return;
    event.preventDefault();
    this.cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  toggle() {
    if (!this.boundaries.delete(this.place)) this.boundaries.add(this.place);
    this.input.value = [...this.boundaries].sort((a, b) => a - b).join(",");
    this.moveTo(this.place);
    this.draw();
  }

  draw() {
    for (const mark of this.root.querySelectorAll(".boundary")) mark.remove();
    for (const place of this.boundaries) {
      this.root.appendChild(Object.assign(document.createElement("b"), { className: "boundary" })).style.left = `${place}ch`;
    }
  }
}

document.addEventListener("click", ({ target }) => {
  const names = target.closest("[data-key]")?.dataset.key.split("\n");
  if (names) document.querySelector("[data-field-table]").table.setKey(names);
});

// Enter in a setting means "read it so", and not the page's first button, which creates everything.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("#reading input")) return;
  event.preventDefault();
  document.querySelector("#reading [name=again]").click();
});

// The server has kept the answers that it sent back, so Back and reload need not send them again.
history.replaceState(null, "", location.href);

window.addEventListener("load", () => document.querySelector("[data-pressed]")?.click());

for (const root of document.querySelectorAll(".ruled")) new Marks(root);
