// A form does its work once, however it is clicked and whatever the network loses, and says so when it cannot.
"use strict";

const ANSWER_WAIT_MS = 120e3;
const RETRY_MS = 2000;
const SECOND_CLICK_MS = 600;
const NO_ANSWER = "Hookline does not answer; this page may be out of date";

// A double click is one click. Its second half may land on a dialog that has just opened, or on the next page.
let lastClick = null;
const leftBy = JSON.parse(sessionStorage.getItem("left-by"));
const shownAt = Date.now();
sessionStorage.removeItem("left-by");
const REPEATABLE = "[data-steps], [data-turns], .cm-button"; // each click is one more step

function isSecondClick(event) {
  const isAtSamePlace = leftBy && Math.hypot(leftBy.x - event.clientX, leftBy.y - event.clientY) < 5;
  return event.detail > 1 || (event.detail && isAtSamePlace && Date.now() - shownAt < SECOND_CLICK_MS);
}

function dropSecondClick(event) {
  if (event.detail) lastClick = { x: event.clientX, y: event.clientY };
  if (!isSecondClick(event) || !event.target.closest(`a, tr, .checkbox, dialog.search, button:not(${REPEATABLE})`)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}
document.addEventListener("click", dropSecondClick, true);
document.documentElement.classList.add("guarded");

// The same content keeps its Idempotency-Key until an answer has come.
const unanswered = new Map();

function contentOf({ path, formData }) {
  const values = [...formData].map(([name, value]) => [name, value instanceof File ? [value.name, value.size, value.lastModified] : value]);
  return JSON.stringify([path, values]);
}

function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");
}

const SENDERS = "form[hx-post], .persistent";

on("htmx:configRequest", SENDERS, (sender, { detail }) => {
  if (detail.elt !== sender) return;
  const content = contentOf(detail);
  if (!unanswered.has(content)) unanswered.set(content, newKey());
  detail.headers["Idempotency-Key"] = unanswered.get(content);
  if (sender.enctype !== "multipart/form-data") detail.timeout = ANSWER_WAIT_MS;
});

// From its answer until the next page has come, a form that has worked could be sent again.
let isLeaving = false;
on("htmx:beforeRequest", SENDERS, (_, event) => isLeaving && event.preventDefault());
addEventListener("beforeunload", () => setTimeout(() => (isLeaving = false), 10e3)); // the person may choose to stay

function isLost({ status }) {
  return [0, 502, 504].includes(status); // a proxy's error page is no answer of ours
}

function mustRepeat({ requestConfig, xhr }) {
  return requestConfig.elt.matches(".persistent") && (isLost(xhr) || [429, 503].includes(xhr.status));
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const isFailedView = detail.requestConfig.elt.matches("[hx-select]") && detail.xhr.status >= 400;
  if (isFailedView) tell("out-of-date", problemIn(detail.serverResponse));
  if (isFailedView || isLost(detail.xhr) || mustRepeat(detail)) detail.shouldSwap = false;
});

function problemIn(html) {
  const problem = new DOMParser().parseFromString(html, "text/html").querySelector(".callout");
  return problem ? `${problem.textContent.trim()}. This page is out of date` : NO_ANSWER;
}

// A step of a long task is taken out of the page by its own answer, so this listens to the request itself.
document.addEventListener("htmx:beforeSend", ({ detail }) => {
  for (const end of ["load", "error", "timeout"]) detail.xhr.addEventListener(end, () => settle(detail));
});

function settle(request) {
  const { xhr, target, requestConfig: sent } = request;
  if (xhr.status && xhr.status < 400) tell("out-of-date", null);
  if (mustRepeat(request)) return repeatSoon(sent.elt);
  if (xhr.status === 202) return; // the first sending is still in hand
  if (xhr.status && xhr.status < 500) unanswered.delete(contentOf(sent));
  if (!sent.elt.matches("form")) return isLost(xhr) && tell("out-of-date", NO_ANSWER);
  const dialog = sent.elt.closest("dialog");
  if (dialog && ![400, 413, 422].includes(xhr.status)) dialog.isPageStale = true;
  if (isLost(xhr)) sayUnanswered(target, sent.triggeringEvent?.submitter);
  if (!xhr.getResponseHeader("HX-Redirect")) return;
  isLeaving = true;
  sessionStorage.setItem("left-by", JSON.stringify(lastClick));
}

function repeatSoon(sender) {
  tell("out-of-date", "Hookline does not answer, or is busy. Trying again…");
  setTimeout(() => (sender.matches("form") ? sender.requestSubmit() : htmx.trigger(sender, "again")), RETRY_MS);
}

function sayUnanswered(outcome, button) {
  const callout = document.getElementById("unanswered").content.cloneNode(true);
  const failure = /^\s*Save/.test(button?.textContent ?? "Save") ? "Not saved" : "Not done";
  callout.querySelector(".callout > div").textContent =
    `${failure}, as far as this page can tell: Hookline did not answer. Try again; nothing will happen twice.`;
  outcome.replaceChildren(callout);
}

// A dialog stays open for the answer to its form. Once closed it forgets all, and what it changed shows behind it.
function isSending(dialog) {
  return isLeaving || dialog.querySelector("form.htmx-request");
}

on("click", "[data-closes]", (button) => {
  const dialog = button.closest("dialog");
  if (dialog.dispatchEvent(new Event("cancel", { cancelable: true }))) dialog.close();
});

for (const dialog of document.querySelectorAll("dialog:has(form[hx-post])")) {
  const form = dialog.querySelector("form");
  const hiddenValues = [...form.querySelectorAll("[type=hidden]")].map((field) => [field, field.value]);
  dialog.addEventListener("cancel", (event) => isSending(dialog) && event.preventDefault());
  dialog.addEventListener("close", () => {
    if (isSending(dialog)) return dialog.showModal(); // a browser gives in to a second Esc
    form.reset();
    for (const [field, value] of hiddenValues) field.value = value;
    form.querySelector(".outcome").replaceChildren();
    if (dialog.isPageStale && !document.getElementById("draft")) location.reload();
  });
}

document.getElementById("search").addEventListener("close", ({ target: dialog }) => {
  const field = dialog.querySelector("input");
  field.value = "";
  field.dispatchEvent(new Event("input"));
});
