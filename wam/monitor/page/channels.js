// The chooser of channels. It lists only the first matches, since a stream may have thousands.

import { ask, byId, element, list, write } from "./dom.js";
import { choose, drawnNames, wish } from "./viewer.js";

const [MOST_DRAWN, MOST_LISTED] = [12, 120];
let names = [];

const chosen = () => (wish.channels.length ? wish.channels : drawnNames());

function matches() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  return names.filter((name) => words.every((word) => name.toLowerCase().includes(word)));
}

function choice(name) {
  const box = Object.assign(element("input", ""), { type: "checkbox", value: name });
  box.addEventListener("change", () => {
    const others = chosen().filter((other) => other !== name);
    choose(box.checked ? [...others.slice(1 - MOST_DRAWN), name] : others);
  });
  return element("label", "", box, " ", element("bdi", "", name));
}

function show() {
  if (byId("chooser").hidden) return;
  const found = matches();
  list("choices", found.slice(0, MOST_LISTED), choice);
  for (const box of byId("choices").querySelectorAll("input")) box.checked = chosen().includes(box.value);
  byId("only").disabled = !found.length;
  const listed = found.length > MOST_LISTED ? `, and the first ${MOST_LISTED} are listed` : "";
  const counts = `${found.length.toLocaleString("en")} of ${names.length.toLocaleString("en")} match${listed}`;
  write("choice-note", `${counts}. Up to ${MOST_DRAWN} are drawn, so one more replaces the first.`);
}

byId("choose").addEventListener("click", async () => {
  const opens = byId("chooser").hidden;
  byId("chooser").hidden = !opens;
  byId("choose").setAttribute("aria-expanded", opens);
  if (!opens) return;
  byId("filter").focus();
  names = await ask("channels.json").catch(() => names);
  show();
});
byId("filter").addEventListener("input", show);
byId("only").addEventListener("click", () => choose(matches().slice(0, MOST_DRAWN)));
byId("usual").addEventListener("click", () => choose([]));
for (const type of ["wish", "drawn"]) document.addEventListener(type, show);
