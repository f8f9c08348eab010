// Small helpers. Every string goes into the page as a text node, never as markup.

const ANSWER_MS = 5000;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Only what has changed is touched, so a reader keeps their selection and a screen reader is not set off.
export function write(place, text, className) {
  const target = typeof place === "string" ? byId(place) : place;
  if (target.textContent !== text) target.textContent = text;
  if (className !== undefined) target.className = className;
}

const shown = new WeakMap();
export function changed(target, content) {
  const text = JSON.stringify(content);
  if (shown.get(target) === text) return false;
  shown.set(target, text);
  return true;
}

export function list(id, rows, make, ...otherwise) {
  if (changed(byId(id), rows)) byId(id).replaceChildren(...(rows.length ? rows.map(make) : otherwise));
}

export async function ask(path, method = "GET") {
  const answer = await fetch(path, { method, signal: AbortSignal.timeout(ANSWER_MS) });
  if (!answer.ok) throw new Error(`${path}: ${answer.status}`);
  return answer.json();
}
