// The lines of a selection: adding and removing them.
"use strict";

document.addEventListener("click", ({ target }) => {
  const add = document.getElementById("add-selection");
  if (target.closest("[data-remove-selection]")) {
    target.closest(".row").remove();
    add.focus();
  }
  if (!add.contains(target)) return;
  const line = document.getElementById("selection-line").content.firstElementChild.cloneNode(true);
  document.getElementById("selection-lines").append(line);
  line.querySelector("select").focus();
});
