
// The policy editor: checks as the author types, and runs trials without leaving the text. Tab is left to the browser.
addEventListener("DOMContentLoaded", () => {
  const [source, gutter, problems, unsaved] = ["source", "gutter", "problems", "unsaved"].map((id) => document.getElementById(`policy-${id}`));
  if (!source) return;
  const form = source.form;
  const wasUnsaved = !unsaved.hidden;
  const newest = new Map();
  let pause, isSubmitting;

  function drawGutter() {
    source.rows = Math.min(Math.max(source.value.split("\n").length + 1, 22), 20000);
    while (gutter.childElementCount < source.rows) gutter.append(document.createElement("span"));
    while (gutter.childElementCount > source.rows) gutter.lastChild.remove();
    source.scrollTop = 0;
    for (const marked of gutter.querySelectorAll("[class]")) marked.removeAttribute("class");
    for (const problem of problems.querySelectorAll("[data-line]")) {
      gutter.children[problem.dataset.line - 1]?.setAttribute("class", problem.matches(".bad") ? "bad" : "warn");
    }
  }

  // Posts the form, and fills `target` with what `pick` takes from the answer, unless a later request has overtaken it.
  async function refresh(target, url, button, pick) {
    const body = new URLSearchParams(new FormData(form, button));
    newest.set(target, body);
    const answer = await fetch(url, { method: "POST", body }).catch(() => null);
    const html = answer && !answer.redirected ? await answer.text().catch(() => "") : "";
    if (newest.get(target) !== body) return;
    const fresh = html && pick(new DOMParser().parseFromString(html, "text/html"), answer);
    const failure = Object.assign(document.createElement("p"), { className: "notice bad policy-failure" });
    failure.textContent = answer?.status === 413
      ? "The draft and the sample are too large."
      : "Cordon did not answer, or you are signed out. Your draft is still here: sign in from another tab, then copy it over.";
    target.querySelector(".policy-failure")?.remove();
    if (fresh) target.replaceChildren(...fresh.childNodes);
    else target.prepend(failure);
    target.ariaBusy = null;
    drawGutter();
    showTimes();
  }

  source.addEventListener("input", () => {
    unsaved.hidden = !wasUnsaved && source.value === source.defaultValue;
    // What became of the last save says nothing about this text.
    form.querySelector(":scope > .notice:is(.good, .bad)")?.remove();
    drawGutter();
    clearTimeout(pause);
    pause = setTimeout(() => refresh(problems, source.dataset.check, null, (page, answer) => answer.ok && page.body), 400);
  });

  form.addEventListener("submit", async (event) => {
    const button = event.submitter;
    const target = document.getElementById(button?.dataset.swap);
    isSubmitting = !target;
    if (!target) return;
    event.preventDefault();
    target.ariaBusy = "true";
    await refresh(target, form.getAttribute("action"), button, (page) => page.getElementById(target.id));
    if (button.isConnected) return;
    const buttons = [...target.querySelectorAll("[data-swap]")];
    (buttons.find((it) => it.value === button.value) ?? buttons[0])?.focus();
  });

  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !(event.target.matches("input") || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.target.closest("section")?.querySelector("[data-swap]")?.click();
  });

  problems.addEventListener("click", (event) => {
    const line = event.target.closest("[data-line]")?.dataset.line;
    if (!line || !getSelection().isCollapsed) return;
    const start = source.value.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    source.setSelectionRange(start, start);
    source.focus({ preventScroll: true });
    gutter.children[line - 1]?.scrollIntoView({ block: "nearest" });
  });

  addEventListener("beforeunload", (event) => !unsaved.hidden && !isSubmitting && event.preventDefault());
});
