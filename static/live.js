// Keeps a page current without disturbing its reader. The swap style "patch" changes only what differs,
// so scroll, focus, selected text and open nodes stay as they are.
"use strict";

function patchAttributes(old, fresh) {
  // Whether a node is open is the reader's choice, except at the moment when it becomes the first problem.
  if (fresh.hasAttribute("data-first") && !old.hasAttribute("data-first")) old.open = true;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// Moving a node would take its focus away, so nodes are only kept in their order, added or removed.
function patchChildren(old, fresh) {
  const keyOf = (node) => node.id || node.nodeName;
  let waiting = [...old.childNodes];
  for (const node of [...fresh.childNodes]) {
    const place = waiting.findIndex((candidate) => keyOf(candidate) === keyOf(node));
    // Only an id is reason enough to drop the nodes that stand before a match.
    if (place === 0 || (place > 0 && node.id)) {
      for (const passed of waiting.slice(0, place)) passed.remove();
      patch(waiting[place], node);
      waiting = waiting.slice(place + 1);
    } else {
      old.insertBefore(node, waiting[0] ?? null);
    }
  }
  for (const left of waiting) left.remove();
}

function patch(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!fresh.matches(".lazy")) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  } else if (fresh.dataset.version) {
    old.dataset.version = fresh.dataset.version;
  }
}

// The content of a node is a ".lazy" element. It is fetched when the node opens and when its version changes.
function fetchOpenNodes() {
  for (const node of document.querySelectorAll("details[open] > .lazy")) {
    const wanted = `${node.dataset.url} ${node.dataset.version}`;
    if (node.isFetching || node.fetched === wanted) continue;
    Object.assign(node, { isFetching: true, fetched: wanted });
    const done = () => {
      node.isFetching = false;
      fetchOpenNodes();
    };
    htmx.ajax("GET", node.dataset.url, { source: node, target: node }).then(done, done);
  }
}

document.addEventListener("htmx:load", fetchOpenNodes);
document.addEventListener("htmx:afterSwap", fetchOpenNodes);

document.addEventListener("toggle", ({ target }) => {
  const node = target.querySelector(":scope > .lazy");
  if (node && !target.open) node.fetched = null; // So that opening it again retries a fetch that failed.
  fetchOpenNodes();
}, { capture: true });

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-more]")) return;
  target.closest(".lazy").dataset.url = target.dataset.more;
  fetchOpenNodes();
});

htmx.defineExtension("patch", {
  handleSwap(style, target, fragment) {
    if (style !== "patch") return false;
    patchChildren(target, fragment);
    htmx.process(target);
    return [];
  },
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.target.id === "poll") event.preventDefault();
});
