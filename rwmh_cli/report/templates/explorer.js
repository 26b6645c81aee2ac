"use strict";

const explorer = document.getElementById("explorer");
const slider = document.getElementById("scale");
const targets = [...explorer.querySelectorAll(".target")];
const familiesByTarget = JSON.parse(document.getElementById("views").textContent);

// A study with one family or one dimension has no menu for it.
const chosen = (id) => document.getElementById(id)?.selectedIndex ?? 0;
const chosenFamily = () => familiesByTarget[chosen("dim")][chosen("family")];

// Each family and dimension has scales of its own, so the slider's old place would mean nothing.
function restart() {
  slider.max = chosenFamily().views.length - 1;
  slider.value = chosenFamily().start;
  show();
}

function show() {
  const dim = chosen("dim");
  const family = chosenFamily();
  const view = family.views[slider.valueAsNumber];
  const layers = { ...family.layers, ...view.layers };
  targets.forEach((target, index) => (target.hidden = index !== dim));
  for (const path of targets[dim].querySelectorAll("[data-layer]")) {
    path.setAttribute("d", layers[path.dataset.layer]);
  }
  for (const field of explorer.querySelectorAll("[data-text]")) {
    field.textContent = view.text[field.dataset.text];
  }
  document.getElementById("verdict").dataset.verdict = view.text.verdict;
  explorer.querySelector(".board").dataset.trust = view.text.trust;
  slider.setAttribute("aria-valuetext", view.text.spoken);
}

for (const element of explorer.querySelectorAll("[data-needs-script]")) element.hidden = false;
for (const menu of explorer.querySelectorAll("select")) {
  menu.disabled = false;
  menu.addEventListener("input", restart);
}
slider.addEventListener("input", show);
restart();
