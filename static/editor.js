// Turns each <textarea data-editor> into an Ace editor, and guards forms that hold unsaved work.
"use strict";

ace.config.set("useStrictCSP", true);

ace.define("ace/mode/formula", ["require", "exports", "module"], (require, exports) => {
  const { Mode } = ace.require("ace/mode/text");
  const { TextHighlightRules } = ace.require("ace/mode/text_highlight_rules");
  class Rules extends TextHighlightRules {
    constructor() {
      super();
      this.$rules = {
        start: [
          { token: "string", regex: "'(?:[^']|'')*'?", caseInsensitive: true },
          { token: "identifier", regex: '"[^"]*"?' },
          { token: "keyword", regex: "\\b(?:AND|OR|NOT)\\b" },
          { token: "support.function", regex: "[A-Z_]\\w*(?=\\s*\\()" },
          { token: "identifier", regex: "[A-Z_]\\w*" },
          { token: "constant.numeric", regex: "\\d+(?:\\.\\d+)?" },
        ],
      };
    }
  }
  exports.Mode = class extends Mode {
    constructor() {
      super();
      this.HighlightRules = Rules;
    }
  };
});

// The page lists its words as {value, meta, help, after}. A word with `after` is offered only behind that owner.
function wordsAfter(textarea, before) {
  const words = JSON.parse(document.getElementById(textarea.dataset.completions).textContent);
  const ownedBy = (name) => words.filter((word) => word.after.toLowerCase() === name);
  if (!before.endsWith(".")) return ownedBy("");
  const owner = before.match(/(\p{L}[\p{L}\w.]*)\.$/u)?.[1].toLowerCase();
  if (!owner) return [];
  // Any name before a dot that the page does not know is most likely a frame of fields.
  const isKnown = ownedBy("").some((word) => word.value.toLowerCase() === owner.split(".")[0]);
  return ownedBy(isKnown || owner.includes(".") ? owner : "*");
}

function completerFor(textarea) {
  const { textCompleter } = ace.require("ace/ext/language_tools");
  return {
    getCompletions(editor, session, position, prefix, done) {
      const token = session.getTokenAt(position.row, position.column)?.type ?? "";
      const before = session.getLine(position.row).slice(0, position.column - prefix.length);
      // In prose, Enter must start a new line. Python names its fields at the start of a string.
      const isFieldName = textarea.dataset.completions === "python-words" && /\[\s*["']$|,\s*["']$/.test(before);
      if (token.startsWith("comment") || (token.startsWith("string") && !isFieldName)) return done(null, []);
      const offered = wordsAfter(textarea, isFieldName ? "frame." : before).map(({ value, meta, help }) => ({
        value,
        meta,
        docText: help || undefined,
        score: 1000,
      }));
      if (isFieldName || before.endsWith(".") || textarea.dataset.editor === "formula") return done(null, offered);
      textCompleter.getCompletions(editor, session, position, prefix, (_, local) => done(null, [...offered, ...local]));
    },
  };
}

function createEditor(textarea) {
  const language = textarea.dataset.editor;
  const isFormula = language === "formula";
  const frame = document.createElement("div");
  frame.className = "editor";
  textarea.after(frame);
  textarea.hidden = true;
  textarea.required = false;
  const editor = ace.edit(frame.appendChild(document.createElement("div")), {
    mode: `ace/mode/${language}`,
    value: textarea.value,
    minLines: textarea.rows,
    maxLines: Math.max(textarea.rows, 24),
    wrap: isFormula,
    showGutter: !isFormula,
    highlightActiveLine: !isFormula,
    showPrintMargin: false,
    showFoldWidgets: false,
    useWorker: false,
    readOnly: textarea.disabled || textarea.readOnly,
    newLineMode: "unix",
    enableKeyboardAccessibility: true,
    textInputAriaLabel: textarea.labels[0]?.textContent ?? "Code",
  });
  const completers = [completerFor(textarea)];
  editor.setOptions({ enableBasicAutocompletion: completers, enableLiveAutocompletion: completers });
  editor.commands.on("afterExec", ({ command, args }) => {
    if (command.name !== "insertstring" || args !== ".") return;
    editor.completer?.detach();
    const completer = ace.require("ace/autocomplete").Autocomplete.for(editor);
    Object.assign(completer, { autoShown: true, autoInsert: false }).showPopup(editor);
  });
  editor.renderer.setScrollMargin(6, 6);
  editor.on("change", () => {
    textarea.value = editor.getValue();
    textarea.dispatchEvent(new Event("input", { bubbles: true }));
  });
  textarea.editor = editor;
  if (textarea.autofocus) editor.focus();
}

// A problem on the page names its text area and its line there.
function markProblems() {
  for (const { id, editor } of document.querySelectorAll("textarea[data-editor]")) {
    const problems = [...document.querySelectorAll(`[data-problem-of="${id}"]`)];
    editor?.session.setAnnotations(problems.map(({ dataset: { line, text, type } }) => ({ row: line - 1, text, type })));
  }
}

document.addEventListener("click", ({ target }) => {
  const problem = target.closest("[data-problem-of]")?.dataset;
  const word = target.closest("[data-insert]");
  const editor = document.getElementById(problem?.problemOf ?? word?.closest("[data-insert-into]").dataset.insertInto)?.editor;
  if (!editor) return;
  if (problem) editor.gotoLine(Number(problem.line), (problem.column || 1) - 1);
  else if (!editor.getReadOnly()) editor.insert(word.dataset.insert);
  if (word?.dataset.insert.endsWith("()")) editor.navigateLeft(1);
  editor.focus();
});

// Another language brings its own template, unless the code is already the user's own.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.languageOf) return;
  const textarea = document.getElementById(target.dataset.languageOf);
  const templates = JSON.parse(document.getElementById("templates").textContent);
  textarea.editor.session.setMode(`ace/mode/${target.value}`);
  textarea.dataset.completions = `${target.value}-words`;
  if (Object.values(templates).includes(textarea.value)) textarea.editor.setValue(templates[target.value], -1);
});

// Unsaved work: a guarded form remembers what it held when it was shown or last saved.

function typedInto(form) {
  const inputs = [...form.elements].filter((input) => input.name && !["hidden", "submit"].includes(input.type));
  return JSON.stringify(inputs.map((input) => (["checkbox", "radio"].includes(input.type) ? input.checked : input.value)));
}

function unsavedForms() {
  return [...document.querySelectorAll("form[data-guard]")].filter((form) => form.saved !== typedInto(form));
}

function showUnsaved() {
  const isUnsaved = unsavedForms().length > 0;
  for (const mark of document.querySelectorAll("[data-when-unsaved]")) mark.hidden = !isUnsaved;
  for (const mark of document.querySelectorAll("[data-when-saved]")) mark.hidden = isUnsaved;
}

htmx.onLoad((element) => {
  for (const textarea of element.querySelectorAll("textarea[data-editor]")) {
    if (!textarea.editor) createEditor(textarea);
  }
  for (const form of document.querySelectorAll("form[data-guard]")) {
    form.saved ??= form.dataset.guard === "unsaved" ? "" : typedInto(form);
  }
  markProblems();
  showUnsaved();
});

document.addEventListener("htmx:beforeCleanupElement", ({ target }) => target.editor?.destroy());
document.addEventListener("input", showUnsaved);

let leavingForm = null;

document.addEventListener("submit", (event) => {
  if (!event.defaultPrevented) leavingForm = event.target;
});

document.addEventListener("htmx:beforeRequest", ({ target }) => {
  if (target.matches("form[data-guard]")) target.sent = typedInto(target);
});

// The server sends this event when it has saved. What was typed while it worked is still unsaved.
document.addEventListener("saved", ({ target, detail }) => {
  const isAllSaved = target.sent === typedInto(target);
  for (const box of target.querySelectorAll("[type=checkbox]")) box.checked ||= detail.ticked.includes(box.value);
  for (const part of target.querySelectorAll("[data-once-saved]")) part.hidden = false;
  target.saved = isAllSaved ? typedInto(target) : target.sent;
  showUnsaved();
});

window.addEventListener("beforeunload", (event) => {
  if (unsavedForms().some((form) => form !== leavingForm)) event.preventDefault();
  leavingForm = null;
});

function mayDiscard(origin) {
  const isLost = unsavedForms().some((form) => !form.contains(origin));
  return !isLost || confirm("Your changes to this rule are not saved. Discard them?");
}

// Opening another rule replaces the panel, which is leaving too.
document.addEventListener("htmx:confirm", (event) => {
  if (!event.target.closest("[data-keeps-unsaved]") && !mayDiscard(event.target)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const button = document.querySelector("[data-save]");
  if (!button || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "s") return;
  event.preventDefault();
  button.click();
});
