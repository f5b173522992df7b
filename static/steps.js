// A chain's table of steps. Links point at steps, not at names, so that renaming a step keeps them.
"use strict";

(() => {
  const CONDITIONS = ["on_green", "on_red", "always"];
  const GROUPS = { load: "Run a load", activate: "Activate a store" };
  const field = document.querySelector("[data-steps]");
  const body = document.querySelector("table.steps tbody");
  const choices = JSON.parse(document.getElementById("step-choices").textContent);
  const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

  const written = JSON.parse(field.value);
  let steps = written.map(([name, step]) => ({
    name,
    kind: step.activate ? "activate" : "load",
    subject: step.activate || step.load,
    waitFor: step.wait_for,
  }));
  written.forEach(([, step], index) => {
    steps[index].links = CONDITIONS.flatMap((condition) =>
      step[condition].map((name) => ({ before: steps.find((other) => other.name === name) ?? { name }, condition })),
    );
  });

  function store() {
    const rows = steps.map(({ name, kind, subject, waitFor, links }) => {
      const step = { [kind]: subject, wait_for: waitFor, on_green: [], on_red: [], always: [] };
      for (const { before, condition } of links) step[condition].push(before.name);
      return [name, step];
    });
    field.value = JSON.stringify(rows);
    field.dispatchEvent(new Event("input", { bubbles: true }));
    field.dispatchEvent(new Event("steps-changed", { bubbles: true }));
  }

  function proposedName(step) {
    const stem = step.kind === "activate" ? `activate_${step.subject}` : step.subject;
    const isTaken = (name) => steps.some((other) => other !== step && other.name === name);
    let name = stem;
    for (let number = 2; isTaken(name); number++) name = `${stem}_${number}`;
    return name;
  }

  function offerActions(select, step) {
    if (!step.subject) select.add(new Option("Choose…", ""));
    for (const [kind, label] of Object.entries(GROUPS)) {
      const names = new Set([...choices[kind], ...(step.kind === kind && step.subject ? [step.subject] : [])]);
      const group = Object.assign(document.createElement("optgroup"), { label });
      for (const name of names) group.append(new Option(kind === "load" ? name : `Activate ${name}`, `${kind}:${name}`));
      if (names.size) select.append(group);
    }
    select.value = step.subject && `${step.kind}:${step.subject}`;
  }

  function drawLinks(step) {
    const { row, links } = step;
    const others = steps.filter((other) => other !== step);
    row.querySelector(".wait-for").hidden = links.length < 2;
    row.querySelector(".add-link").hidden = links.length >= others.length;
    row.querySelector(".links").replaceChildren(...links.map((link) => {
      const line = copyOf("step-link");
      const [before, condition, remove] = line.children;
      const offered = [...new Set([...others, link.before])];
      for (const other of offered) before.add(new Option(other.name || "(unnamed)", "", false, other === link.before));
      condition.value = link.condition;
      line.onchange = () => {
        Object.assign(link, { before: offered[before.selectedIndex], condition: condition.value });
        store();
      };
      remove.onclick = () => {
        links.splice(links.indexOf(link), 1);
        redraw();
        row.querySelector(".add-link").focus();
      };
      return line;
    }));
  }

  function redraw() {
    steps.forEach(drawLinks);
    store();
  }

  function addRow(step) {
    const row = (step.row = body.appendChild(copyOf("step-row")));
    const [action, name, waitFor] = [".action", ".name", ".wait-for"].map((part) => row.querySelector(part));
    offerActions(action, step);
    name.value = step.name;
    waitFor.value = step.waitFor;
    action.onchange = () => {
      const hasOwnName = step.name && step.name !== proposedName(step);
      [step.kind, step.subject] = action.value ? action.value.split(":") : ["load", ""];
      if (!hasOwnName) step.name = name.value = proposedName(step);
      redraw();
    };
    name.oninput = () => {
      step.name = name.value.trim();
      redraw();
    };
    waitFor.onchange = () => {
      step.waitFor = waitFor.value;
      store();
    };
    row.querySelector(".add-link").onclick = () => {
      const free = steps.filter((other) => other !== step && !step.links.some((link) => link.before === other));
      const earlier = free.filter((other) => steps.indexOf(other) < steps.indexOf(step));
      step.links.push({ before: earlier.at(-1) ?? free[0], condition: "on_green" });
      redraw();
      row.querySelector(".link:last-child select").focus();
    };
    row.querySelector(".remove").onclick = () => {
      steps = steps.filter((other) => other !== step);
      for (const other of steps) other.links = other.links.filter((link) => link.before !== step);
      row.remove();
      redraw();
      document.getElementById("add-step").focus();
    };
  }

  document.getElementById("add-step").onclick = () => {
    const links = steps.slice(-1).map((before) => ({ before, condition: "on_green" }));
    const step = { name: "", kind: "load", subject: "", waitFor: "all", links };
    steps.push(step);
    addRow(step);
    redraw();
    step.row.querySelector(".action").focus();
  };

  steps.forEach(addRow);
  steps.forEach(drawLinks);
})();
