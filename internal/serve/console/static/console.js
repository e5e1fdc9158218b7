// Keeps a page up to date. It never changes what an ask shows: nothing can move under a person's click.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const asks = page => all("form[data-ask]", page);
const served = new Map(all("[data-live]").map(part => [part.id, part.innerHTML]));
let source = document.body.dataset.source, tag = '"none"', known;

function replace(part, next) {
  if (served.get(part.id) === next.innerHTML) return;
  served.set(part.id, next.innerHTML);
  const focused = part.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  const open = all("details[id][open]", part).map(details => details.id);
  part.replaceChildren(...next.childNodes);
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  const again = focused && document.getElementById(focused);
  (again?.querySelector?.(":scope > summary") ?? again)?.focus?.({preventScroll: true});
}

function update(page) {
  document.title = page.title;
  source = page.body.dataset.source;
  const waiting = asks(page).map(form => form.dataset.ask), shown = asks(document).map(form => form.dataset.ask);
  for (const part of all("[data-live]")) replace(part, page.getElementById(part.id));
  for (const form of asks(document).filter(form => !waiting.includes(form.dataset.ask) && !form.ariaBusy)) {
    form.querySelector("fieldset").disabled = true;
    form.querySelector(".gone").hidden = false;
  }
  known ??= document.querySelector(".rest") ? waiting : []; // the page has told of these already
  document.getElementById("fresh").hidden = waiting.every(ask => shown.includes(ask) || known.includes(ask));
}

async function poll() {
  if (!source) return;
  if (!document.hidden) {
    let reached = false;
    try {
      const response = await fetch(source, {headers: {"If-None-Match": tag}, signal: AbortSignal.timeout(30000)});
      if (response.ok) update(new DOMParser().parseFromString(await response.text(), "text/html"));
      reached = response.ok || response.status === 304;
      if (reached) tag = response.headers.get("ETag") ?? tag;
    } catch { /* said below */ }
    document.getElementById("offline").hidden = reached;
  }
  setTimeout(poll, document.getElementById("report") ? 1000 : 4000);
}
setTimeout(poll, 500);

addEventListener("input", ({target}) => {
  if (target.matches(".edit *, [name=drop]")) target.form.querySelector(".primary").textContent = "Check your changes";
});
addEventListener("submit", event => {
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("beforeunload", () => document.body.classList.add("loading"));
addEventListener("pageshow", () => {
  document.body.classList.remove("loading");
  for (const form of document.forms) form.ariaBusy = null;
});
