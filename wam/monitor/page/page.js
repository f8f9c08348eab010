// Asks for the view once a second, and at once when the viewer wants another, and shows it.

import { showAlarms } from "./alarms.js";
import "./channels.js";
import { drawDamping, drawTraces } from "./charts.js";
import { ask, element, list, write } from "./dom.js";
import * as viewer from "./viewer.js";

const PERIOD_MS = 1000;
const STATES = {
  waiting: "○ Waiting for the stream",
  calibrating: "◐ Calibrating",
  watching: "● Watching",
  ended: "■ Ended",
};

function modeRow(mode) {
  const symbol = element("span", "", mode.symbol);
  symbol.style.color = mode.colour;
  return element(
    "tr",
    "",
    element("td", "", symbol, ` ${mode.frequency}`),
    element("td", mode.low ? "fault" : "", mode.damping + (mode.low ? " low" : "")),
    element("td", "", mode.interval),
    element("td", "", mode.strongest),
  );
}

function counterRow({ name, count, fault }) {
  return element("p", fault ? "fault" : "", element("span", "", name), element("span", "", count));
}

function writePanels(view) {
  const kept = view.alarms.length < view.alarm_count ? `, ${view.alarms.length} kept` : "";
  write("source", view.source);
  write("clock", view.clock);
  write("predictor", view.predictor && `Predicted by ${view.predictor}`);
  write("calibration", view.calibration);
  write("modes-time", view.modes_time);
  write("stream", view.stream);
  const recent = view.recent_seconds < 120 ? `${Math.floor(view.recent_seconds)} s` : `${Math.floor(view.recent_seconds / 60)} min`;
  write("kept", view.stream && `Kept: ${recent} of every channel, and clips of alarms.`);
  write("alarm-count", `${view.alarm_count || "none"} since the start${kept}`);
  write("bad-channels", view.bad_channels && `■ Bad data now: ${view.bad_channels}`);
  const limit = Number(view.damping_limit.toFixed(2));
  write("damping-note", view.modes.length ? `Damping (%) over time (s). The dashed line is the ${limit}% limit.` : "No mode is estimated at present.");
  list("modes", view.modes, modeRow);
  list("health", view.health, counterRow);
}

function announce(status, statusClass, notice, isAlarming) {
  write("status", status, statusClass);
  write("notice", notice, ["stopped", "ended"].includes(statusClass) ? "stopped" : "");
  document.body.classList.toggle("stale", statusClass === "stopped");
  document.title = `${isAlarming ? "⚠ " : ""}${status.slice(2)} · wam monitor`;
}

function calmWords(view) {
  if (view.state === "waiting") return "No frame has arrived yet.";
  if (view.state === "calibrating") return view.calibration;
  if (view.alarms.some(({ stands }) => stands)) return "";
  const unseen = view.alarms.filter(({ kind, acknowledged }) => kind !== "data" && !acknowledged).length;
  const words = unseen === 1 ? "grid alarm has" : "grid alarms have";
  return `No alarm stands.${unseen ? ` ${unseen} ${words} cleared without being acknowledged.` : ""}`;
}

function announceView(view) {
  if (view.state === "ended") {
    announce(STATES.ended, "ended", "The source has ended, so nothing is being watched. This is how it stood at the end.", true);
  } else if (view.silent) {
    const since = view.state === "waiting" ? "No frame has arrived yet." : `The stream has stopped: no frame since ${view.clock}.`;
    announce("✕ No data", "stopped", `${since} The grid is not being watched.`, true);
  } else {
    const isAlarming = view.alarms.some(({ stands, acknowledged }) => stands && !acknowledged);
    announce(STATES[view.state], view.state, calmWords(view), isAlarming);
  }
}

let answeredAt = new Date();

async function refresh() {
  const query = viewer.query();
  const view = await ask(`view.json?${document.hidden ? "no_traces" : query}`).catch(() => null);
  if (!view) {
    const notice = `The monitor has stopped or cannot be reached: no answer since ${answeredAt.toLocaleString()}. What is shown is old.`;
    return announce("✕ Monitor stopped", "stopped", notice, true);
  }
  answeredAt = new Date();
  const traces = viewer.accept(view, query);
  writePanels(view);
  showAlarms(view);
  announceView(view);
  if (document.hidden) return;
  if (traces) await drawTraces(traces);
  drawDamping(view);
}

// One request at a time. A timer chain, so that one failed drawing cannot freeze a page that looks alive.
let [timer, isBusy, isWanted] = [0, false, false];
function refreshSoon() {
  clearTimeout(timer);
  isWanted = isBusy;
  if (isBusy) return;
  isBusy = true;
  refresh().finally(() => {
    isBusy = false;
    timer = setTimeout(refreshSoon, isWanted ? 0 : PERIOD_MS);
  });
}

document.addEventListener("wish", refreshSoon);
document.addEventListener("visibilitychange", refreshSoon);
refreshSoon();
