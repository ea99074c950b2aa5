// A batch's timeline: its details, and the slider through its log.
"use strict";

const toggled = new Map(); // the details that the reader opened or closed, by id

on("click", "details[id] > summary", ({ parentElement: details }) => toggled.set(details.id, !details.open));
whenShown(() => {
  for (const [id, open] of toggled) {
    for (const details of document.querySelectorAll(`details[id="${CSS.escape(id)}"]`)) details.open = open;
  }
});

on("click", "[data-shows]", (node) => {
  const details = document.getElementById(node.dataset.shows);
  const around = details.parentElement.closest("details"); // of the parallel action that it is in
  for (const each of [around, details]) if (each && !each.open) each.querySelector("summary").click();
  details.querySelector("summary").focus({ preventScroll: true });
  details.scrollIntoView({ block: "nearest" });
});

on("click", "[data-steps]", (button) => {
  const slider = document.getElementById("at");
  slider.stepUp(Number(button.dataset.steps));
  slider.dispatchEvent(new Event("input", { bubbles: true }));
});

on("input", "#at", (slider) => {
  history.replaceState(null, "", slider.value === slider.max ? location.pathname : `?at=${slider.value}`);
});
