// Behaviour that all pages share. It hangs on data attributes, so pages need no scripts of their own for it.
"use strict";

// A page shows only once its scripts have run. Before that, its controls would lose what is done to them.
// So this file is not deferred, and its top level cannot use the body.
document.documentElement.classList.add("starting");
document.addEventListener("DOMContentLoaded", () => {
  document.documentElement.classList.remove("starting");
  document.querySelector("[autofocus]:not(dialog *)")?.focus(); // Browsers pass over a hidden one.
});

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-open-dialog]");
  if (opener) document.getElementById(opener.dataset.openDialog).showModal();
  event.target.closest("[data-close-dialog]")?.closest("dialog").close();
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = false;
});

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submit-on-change]")) event.target.form.requestSubmit();
});

// A double click must not start a load twice.
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-submit-once]")) return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});

window.addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("[data-submit-once]")) form.ariaBusy = null;
});

function reportConnection(text) {
  const notice = document.getElementById("connection");
  notice.querySelector("p").textContent = text;
  notice.hidden = !text;
}

document.addEventListener("htmx:sendError", () => {
  reportConnection("The server does not answer, so this page may be out of date.");
});
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const isRefusal = xhr.status === 403 && xhr.getResponseHeader("Content-Type").startsWith("text/plain");
  reportConnection(isRefusal ? xhr.responseText : `The server answered with error ${xhr.status}. Reload the page and try again.`);
});
document.addEventListener("htmx:beforeOnLoad", () => reportConnection(""));

// The server writes times, and reads dates in filters, in the browser's zone.
document.cookie = `timezone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; samesite=lax; max-age=31536000`;

// The server cuts off a larger upload, which a browser shows only as a broken connection.
document.addEventListener("change", (event) => {
  const input = event.target;
  if (input.type !== "file") return;
  const limit = Number(document.body.dataset.maxUploadMb);
  const isTooLarge = input.files[0]?.size > limit * 2 ** 20;
  input.setCustomValidity(isTooLarge ? `An upload has at most ${limit} MB. Pack the file with gzip, or load it from a folder.` : "");
  if (!isTooLarge) return;
  event.stopPropagation();
  input.reportValidity();
}, true);
