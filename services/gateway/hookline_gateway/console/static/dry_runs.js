// The editor's Test and Backtest tabs.
const tests = document.getElementById("tests");

// The test follows the draft until the user makes it their own. Only then is it saved with the job.
let isFilling = false;
tests.addEventListener("input", () => isFilling || tests.toggleAttribute("data-is-own", true));
// On the form itself, so that the tests are in the request before its content is given an Idempotency-Key.
document.getElementById("draft").addEventListener("htmx:configRequest", ({ currentTarget: form, detail }) => {
  if (detail.elt === form && "isOwn" in tests.dataset) detail.parameters.tests = tests.value;
});
on("htmx:afterSwap", "#samples", (samples) => {
  const text = samples.querySelector("[data-is-made-up]")?.dataset.addsTest;
  if (!text || text === tests.value || "isOwn" in tests.dataset) return;
  isFilling = true;
  setEditorText(tests, text);
  isFilling = false;
});
on("click", "[data-adds-test]", ({ dataset: { addsTest } }) => {
  const hasOwn = "isOwn" in tests.dataset && tests.value.trim();
  setEditorText(tests, hasOwn ? `${tests.value.trimEnd()}\n---\n${addsTest}` : addsTest);
});
// The samples are for the draft as it stands, but are fetched only while they are in sight.
on("htmx:beforeRequest", "#samples", (samples, event) => samples.closest("[hidden]") && event.preventDefault());

// A report is marked as old while what it was made from differs from what the page holds.
const madeFrom = new Map();
const inputsOf = (form) => JSON.stringify([document.getElementById("text").value, ...new FormData(form)]);
function markOldReports() {
  for (const [form, inputs] of madeFrom) form.classList.toggle("is-old", inputs !== inputsOf(form));
}
document.addEventListener("input", markOldReports);

// Each page of a backtest brings its differing events. They are kept here, since a gateway keeps nothing between pages.
const EVENTS_PER_PAGE = 20;
let events = [];
let first = 0;

on("htmx:beforeSend", "form.dry-run", (form, { detail }) => {
  if (detail.elt !== form) return;
  form.querySelector(".outcome").replaceChildren();
  madeFrom.set(form, inputsOf(form));
  markOldReports();
  if (form.closest("#backtest")) [events, first] = [[], 0];
});

on("htmx:afterSwap", "#backtest .outcome", (outcome) => {
  const page = outcome.querySelector("template.events");
  events.push(...(page?.content.children ?? []));
  page?.remove();
  showEvents();
});

function showEvents() {
  const list = document.querySelector(".differing");
  if (!list) return;
  const shown = events.slice(first, first + EVENTS_PER_PAGE);
  list.querySelector(".card").replaceChildren(...shown);
  list.querySelector("output").value = `${first + 1} to ${first + shown.length} of ${events.length.toLocaleString("en")}`;
  list.querySelector("[data-turns='-1']").disabled = first === 0;
  list.querySelector("[data-turns='1']").disabled = first + EVENTS_PER_PAGE >= events.length;
  showTimes();
}

on("click", "[data-turns]", (button) => {
  first += button.dataset.turns * EVENTS_PER_PAGE;
  showEvents();
});

on("click", "[data-downloads-events]", ({ dataset }) => {
  const file = new Blob(["\ufeff", dataset.downloadsEvents, ...events.map((event) => event.dataset.csv)], { type: "text/csv" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: dataset.fileName });
  link.click();
  URL.revokeObjectURL(link.href);
});
