// What every page has: times, dialogs, tabs, rows and the theme. Data stays text here; no script parses any.
"use strict";

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Runs when the page has loaded, and whenever a part of it has changed.
function whenShown(prepare) {
  for (const type of ["DOMContentLoaded", "htmx:afterSwap", "live:updated"]) document.addEventListener(type, prepare);
}

// Shows one of the lasting notices or, without a text, hides it.
function tell(id, text) {
  const notice = document.getElementById(id);
  notice.hidden = !text;
  if (text && notice.lastElementChild.textContent !== text) notice.lastElementChild.textContent = text;
}

const TIME_UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const TIME_FORMS = {
  exact: (at) => at.toLocaleString([], { dateStyle: "medium", timeStyle: "long" }),
  axis: (at, timeZoneName) =>
    Date.now() - at > 86400e3
      ? at.toLocaleDateString([], { month: "short", day: "numeric" })
      : at.toLocaleTimeString([], { hour: "numeric", minute: "2-digit", timeZoneName }),
  origin: (at) => TIME_FORMS.axis(at, "short"),
  relative(at) {
    const seconds = Math.abs(Date.now() - at) / 1000;
    if (seconds < 5) return "just now";
    const [unit, length] = TIME_UNITS.find(([, length]) => seconds >= length);
    const span = `${Math.round(seconds / length)} ${unit}`;
    return at < Date.now() ? `${span} ago` : `in ${span}`;
  },
};

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const text = TIME_FORMS[time.dataset.form](at);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= `${TIME_FORMS.exact(at)} (${time.dateTime})`;
  }
}
whenShown(showTimes);
setInterval(showTimes, 5000);

// A time is typed in the zone in which times are shown. The hidden field beside it is sent, and is in UTC.
function nameZone(field) {
  const at = field.value ? new Date(field.value) : new Date();
  const parts = Intl.DateTimeFormat([], { timeZoneName: "short" }).formatToParts(at);
  field.closest("label").querySelector(".zone").textContent = parts.find(({ type }) => type === "timeZoneName").value;
}
whenShown(() => {
  for (const field of document.querySelectorAll("[type=datetime-local]:not([value])")) {
    const given = field.nextElementSibling.value;
    const at = new Date(/T[^Z+-]+$/i.test(given) ? `${given}Z` : given);
    const local = new Date(at - at.getTimezoneOffset() * 60e3).toJSON() ?? "";
    field.defaultValue = local.slice(0, field.step ? 19 : 16);
    nameZone(field);
  }
});
on("input", "[type=datetime-local]", (field) => {
  field.nextElementSibling.value = new Date(field.value).toJSON() ?? "";
  nameZone(field);
});

// A flow that is wider than its card starts with its trigger in view.
const centred = new WeakSet();
function centreFlows() {
  for (const flow of document.querySelectorAll(".flow")) {
    if (!centred.has(flow)) flow.scrollLeft = (flow.scrollWidth - flow.clientWidth) / 2;
    centred.add(flow);
  }
}
whenShown(centreFlows);

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "#search, #shortcuts", (dialog, event) => event.target === dialog && dialog.close());
on("click", ".menu", (button) => (button.ariaExpanded = button.ariaExpanded === "false"));
on("click", ":is(.action, .toasts) > .outcome", (outcome) => outcome.replaceChildren());
on("change", "form.filters select", (select) => select.form.requestSubmit());
on("formdata", "form.filters", (_, { formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

on("htmx:confirm", "[hx-confirm]", (form, event) => {
  event.preventDefault();
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = event.detail.question;
  dialog.querySelector(".danger").textContent = form.querySelector("button").textContent;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && event.detail.issueRequest(true);
  dialog.showModal();
});

on("click", "[role=tab]", (chosen) => {
  for (const tab of chosen.parentElement.children) {
    tab.ariaSelected = tab === chosen;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
});

on("click", "tr", (row, event) => {
  const link = row.querySelector(".row-link");
  if (!link || event.target.closest("a, button, form") || !getSelection().isCollapsed) return;
  if (event.ctrlKey || event.metaKey) window.open(link.href);
  else link.click();
});

on("click", "[data-copies]", async (button) => {
  // Over plain HTTP there is no clipboard, so the whole text is shown instead.
  if (!navigator.clipboard) return void prompt("Copy it:", button.dataset.copies);
  await navigator.clipboard.writeText(button.dataset.copies);
  const toast = Object.assign(document.createElement("p"), { className: "toast", textContent: "Copied" });
  document.querySelector(".toasts").append(toast);
  toast.onanimationend = () => toast.remove();
});

on("click", "[data-switches-theme]", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  document.cookie = `hookline_theme=${root.dataset.theme}; path=/admin; max-age=31536000; samesite=lax`;
});
