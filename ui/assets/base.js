"use strict";

// Before the first paint, so that the page does not flash in the other theme.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

function showTimes() {
  for (const element of document.querySelectorAll("time[datetime]")) {
    const time = new Date(element.dateTime);
    element.title = element.dateTime;
    if (!("relative" in element.dataset)) {
      element.textContent = time.toLocaleString([], {
        month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
        year: time.getFullYear() === new Date().getFullYear() ? undefined : "numeric",
      });
      continue;
    }
    const seconds = (time - Date.now()) / 1000;
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => Math.abs(seconds) >= size) ?? [1, "s"];
    const span = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
    element.textContent = seconds > 0 ? `in ${span}` : `${span} ago`;
  }
}

// Replaces each element that has an id and `data-live` by its newest version, unless somebody is working in it.
// The first one's `data-live` gives the seconds between updates.
async function keepLive() {
  const served = new Map();
  for (let first; (first = document.querySelector("[data-live]")); ) {
    await new Promise((wake) => setTimeout(wake, 1000 * first.dataset.live));
    const answer = document.hidden ? null : await fetch(location.href).catch(() => null);
    const hasDraft = [...document.querySelectorAll("textarea")].some((area) => area.value);
    if (answer?.redirected) return hasDraft || location.reload();
    if (!answer?.ok) continue;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const old of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(old.id);
      const selection = getSelection();
      const isInUse = old.querySelector("input:focus, textarea:focus") || (!selection.isCollapsed && old.contains(selection.anchorNode));
      if (!fresh || isInUse || served.get(old.id) === fresh.outerHTML) continue;
      served.set(old.id, fresh.outerHTML);
      const focused = old.contains(document.activeElement) && document.activeElement.href;
      old.replaceWith(fresh);
      [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
    }
    showTimes();
  }
}

addEventListener("DOMContentLoaded", () => {
  showTimes();
  setInterval(showTimes, 1000);
  keepLive();
});

addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) event.preventDefault();
  if (button?.matches("[data-theme-switch]")) {
    const root = document.documentElement.dataset;
    const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.theme = isDark ? "light" : "dark";
  }
  if (button?.matches("[data-copy]")) {
    // Without HTTPS there is no clipboard, and the selection is left for the person to copy.
    getSelection().selectAllChildren(button.previousElementSibling);
    await navigator.clipboard?.writeText(button.previousElementSibling.textContent).then(() => (button.textContent = "Copied"));
  }
});

addEventListener("change", (event) => event.target.matches("[data-submit]") && event.target.form.requestSubmit());

// `/` goes to the search box, and `j` and `k` through the links that have `data-item`.
addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const items = [...document.querySelectorAll("a[data-item]")];
  const at = items.indexOf(document.activeElement);
  const next = { "/": document.querySelector("input[type=search]"), j: items[at + 1], k: items[at - 1] }[event.key];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
