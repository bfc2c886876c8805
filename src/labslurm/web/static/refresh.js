// Keeps the page current. It is changed in place, so that the focus, a selection and a half-filled form stay.
"use strict";

const PAUSE_MS = 3000;
const PATIENCE_MS = 30000;

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  }
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "checked", "selected"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// An element with an id is followed to its new place. Any other is matched by its position.
function patchChildren(old, fresh) {
  const ids = new Set([...fresh.children].map((child) => child.id));
  const kept = new Map([...old.children].filter((child) => child.id && ids.has(child.id)).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const same = kept.get(child.id);
    while (same && next && kept.get(next.id) !== next) next = remove(next);
    if (same && same !== next) {
      patch(old.insertBefore(same, next), child);
    } else if (!next || (!same && kept.get(next.id) === next)) {
      old.insertBefore(child, next);
    } else {
      const current = next;
      next = next.nextSibling;
      patch(current, child);
    }
  }
  while (next) next = remove(next);
}

function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh() {
  const response = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [main, fresh] = [document, page].map((it) => it.getElementById("main"));
  // The session has ended, or the site has been upgraded.
  if (response.redirected || page.body.dataset.assets !== document.body.dataset.assets) {
    location.replace(location.pathname + location.search);
  } else if ("awaited" in main.dataset && fresh.dataset.ready) {
    delete main.dataset.awaited;
    location.assign(fresh.dataset.ready);
  } else {
    patch(main, fresh);
  }
}

async function keepCurrent() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepCurrent, PAUSE_MS);
}

setTimeout(keepCurrent, PAUSE_MS);
