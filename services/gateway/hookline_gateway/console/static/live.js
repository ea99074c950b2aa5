// Live updates. The page is fetched again every few seconds, and each part marked data-live is replaced if it changed.
// A part waits while the reader is using it, and the page says so.
"use strict";

const RECHECK_MS = 300;
const POINTER_SETTLES_MS = 400;
const CLICKABLE = "a, button, input, textarea, summary, article, tr:has(.row-link)";

const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
const sources = new Map(liveParts(document).map((part) => [part.id, part.outerHTML])); // as they came, by id
let update = null; // the newest page, until all of it shows
let isPaused = false;
let pointer = null;

document.addEventListener("pointermove", ({ pointerType, clientX: x, clientY: y }) => {
  pointer = pointerType === "touch" ? null : { x, y, movedAt: Date.now() };
});
document.addEventListener("pointerover", ({ pointerType, clientX: x, clientY: y }) => {
  if (pointerType !== "touch") pointer ??= { x, y, movedAt: 0 }; // it has rested there since the page before
});
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

on("click", ".live-switch", () => {
  isPaused = !isPaused;
  update = null;
  showState();
});

function showState(waitsFor = null) {
  tell("held", waitsFor && `An update waits ${waitsFor}`);
  const button = document.querySelector(".live-switch");
  if (!button) return;
  const isCutOff = hasOtherKey || !document.getElementById("out-of-date").hidden;
  const state = isPaused ? "Paused" : isCutOff ? "Stopped" : waitsFor ? "Held" : "Live";
  button.ariaPressed = !isPaused;
  button.dataset.state = state;
  if (button.textContent !== state) button.textContent = state;
}

async function keepUpdating() {
  for (let seconds; (seconds = document.getElementById("live")?.dataset.everySeconds); ) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!isPaused && !document.hidden && !hasOtherKey) await fetchUpdate();
    showUpdate();
  }
}
keepUpdating();
setInterval(() => update && showUpdate(), RECHECK_MS);

async function fetchUpdate() {
  const address = location.pathname + location.search;
  const { status, html } = await fetchPart(address);
  const hasEnded = status === 204; // and leads to the page for signing in
  tell("out-of-date", status !== 200 && (hasEnded ? "The session has ended; reload the page to sign in" : problemIn(html)));
  update = status === 200 && !isPaused ? { address, page: new DOMParser().parseFromString(html, "text/html") } : null;
}

// An outer part comes first. If it must wait, those inside it may still be shown.
function showUpdate() {
  if (update?.address !== location.pathname + location.search) update = null; // the slider has moved on
  let waitsFor = null;
  for (const fresh of update ? liveParts(update.page) : []) {
    const shown = document.getElementById(fresh.id);
    if (!shown || sources.get(fresh.id) === fresh.outerHTML) continue;
    const cause = useOf(shown, fresh) ?? replaceUnlessInTheWay(shown, fresh);
    waitsFor ??= cause;
  }
  if (!waitsFor) update = null;
  showState(document.querySelector("dialog[open]") ? null : waitsFor);
}

function useOf(part, fresh) {
  const selection = getSelection();
  if (isLeaving || document.querySelector("dialog[open]") || part.querySelector(".htmx-request")) return "for an answer";
  if (!selection.isCollapsed && part.contains(selection.anchorNode)) return "while text is selected";
  const isPointerBusy = Date.now() - pointer?.movedAt < POINTER_SETTLES_MS && part.contains(underPointer()?.element);
  if (isPointerBusy || part.matches(":active")) return "until the pointer moves away";
  // What was typed into a form that has been refused, and is gone, is of no more use.
  const isNeeded = ({ form }) => !form.querySelector(".outcome:not(:empty)") || twinOf(form, fresh);
  const isInUse = (field) => (field.value || field.matches(":focus")) && isNeeded(field);
  return [...part.querySelectorAll("textarea")].some(isInUse) ? "while you write" : null;
}

// Lays the fresh part out in the old one's place, and takes it back if the pointer would then be on something else.
function replaceUnlessInTheWay(old, fresh) {
  const before = underPointer();
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const part = document.importNode(fresh, true);
  old.before(part);
  old.classList.add("set-aside");
  document.dispatchEvent(new Event("live:updated"));
  const isInTheWay = hasShifted(before, underPointer(), part);
  old.classList.remove("set-aside");
  if (isInTheWay) {
    part.remove();
    return "until the pointer moves away";
  }
  for (const outcome of old.querySelectorAll(".outcome:not(:empty)")) {
    const twin = twinOf(outcome.closest("form"), part);
    if (twin) twin.querySelector(".outcome").replaceWith(outcome);
    else document.querySelector(".toasts").prepend(outcome);
  }
  old.remove();
  htmx.process(part);
  if (focused) twinOf(focused, part)?.focus({ preventScroll: true });
  for (const each of [fresh, ...liveParts(fresh)]) sources.set(each.id, each.outerHTML);
  return null;
}

function underPointer() {
  const element = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(CLICKABLE);
  return element && { element, top: Math.round(element.getBoundingClientRect().top) };
}

// Something may vanish from under the pointer, and a link may appear there. Nothing may move, and no form appear.
function hasShifted(before, after, part) {
  if (!before) return Boolean(after?.element.closest("form, article"));
  if (!after) return Boolean(twinOf(before.element, part)) || !part.nextElementSibling.contains(before.element);
  return identityOf(before.element) !== identityOf(after.element) || before.top !== after.top;
}

// The same for an element and for the one that stands for it after an update.
function identityOf(element) {
  const form = element.closest("form") ?? element.querySelector("form");
  const hidden = [...(form?.querySelectorAll("[type=hidden]") ?? [])].map((field) => field.value);
  const link = element.closest("a") ?? element.querySelector("a");
  const name = element.matches("button") ? element.textContent : (element.getAttribute("name") ?? link?.getAttribute("href"));
  return JSON.stringify([element.tagName, element.closest("[id]")?.id, name, form?.getAttribute("action"), hidden]);
}

function twinOf(element, part) {
  const identity = identityOf(element);
  return [part, ...part.querySelectorAll(element.tagName)].find((each) => identityOf(each) === identity);
}
