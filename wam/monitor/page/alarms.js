// The standing alarms in the banner, and the list of all. Rows are changed in place, so no click is lost.

import { ask, byId, element, write } from "./dom.js";
import { showAlarm, wish } from "./viewer.js";

const MOST_IN_BANNER = 4;
let latest = null;

async function acknowledge(id) {
  const isDone = await ask(`acknowledge?run=${latest.run}&alarm=${id}`, "POST").catch(() => false);
  write("failure", isDone ? "" : `Alarm no. ${id} could not be acknowledged. Try again.`);
  document.dispatchEvent(new Event("wish"));
}

function newRow(id) {
  const parts = [element("b", "title"), " ", element("span", "when"), " ", element("span", "message")];
  parts.push(" ", element("span", "shortlist"));
  const [open, seen] = [element("button", "open", ...parts), element("button", "acknowledge")];
  open.title = "Show its traces";
  open.addEventListener("click", () => showAlarm(latest.alarms.find((alarm) => alarm.id === id)));
  seen.addEventListener("click", () => acknowledge(id));
  const row = element("li", "", open, seen);
  row.dataset.id = id;
  return row;
}

function fillRow(row, alarm) {
  const marks = { standing: alarm.stands, acknowledged: alarm.acknowledged, selected: alarm.id === wish.alarm };
  row.className = [alarm.kind, ...Object.keys(marks).filter((mark) => marks[mark])].join(" ");
  write(row.querySelector(".title"), alarm.facts ? `${alarm.title}: ${alarm.facts}` : alarm.title);
  write(row.querySelector(".when"), `${alarm.when}, no. ${alarm.id}, ${alarm.life}`);
  write(row.querySelector(".message"), alarm.message);
  write(row.querySelector(".shortlist"), alarm.source);
  write(row.lastChild, alarm.acknowledged ? "✓ Acknowledged" : "Acknowledge");
  row.lastChild.disabled = alarm.acknowledged;
}

function showRows(holder, alarms) {
  const rows = new Map([...holder.children].map((row) => [Number(row.dataset.id), row]));
  const ids = new Set(alarms.map(({ id }) => id));
  for (const [id, row] of rows) if (!ids.has(id)) row.remove();
  alarms.forEach((alarm, index) => {
    const row = rows.get(alarm.id) ?? newRow(alarm.id);
    fillRow(row, alarm);
    if (holder.children[index] !== row) holder.insertBefore(row, holder.children[index] ?? null);
  });
}

export function showAlarms(view) {
  latest = view;
  const standing = view.alarms.filter(({ stands }) => stands);
  const more = standing.length - MOST_IN_BANNER;
  showRows(byId("standing"), standing.slice(0, MOST_IN_BANNER));
  write("more", more > 0 ? `${more} more standing, at the top of the list of alarms.` : "");
  // A screen reader is told of a new alarm, but not of each second that it stands.
  write("spoken", standing.length ? `${standing[0].title.slice(2)}, no. ${standing[0].id}` : "");
  const listed = view.alarms.filter(({ kind }) => kind !== "data" || !byId("hide-data").checked);
  showRows(byId("alarms"), listed);
  write("hidden-count", listed.length < view.alarms.length ? `(${view.alarms.length - listed.length} hidden)` : "");
}

byId("hide-data").addEventListener("change", () => latest && showAlarms(latest));
