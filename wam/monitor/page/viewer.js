// What this tab looks at: live or paused, over what time, and which channels. The server keeps none of it.

import { showWindow } from "./charts.js";
import { byId, write } from "./dom.js";

const [USUAL_SPAN, SHORTEST_SPAN, LONGEST_SPAN] = [60, 0.5, 3600];
const BEFORE_ALARM = 20;
const [LEFT_BORDER, RIGHT_BORDER] = [62, 26];

// An end of null follows the stream, and no channels mean the usual ones. `liveChannels` waits out an alarm.
const usual = () => ({ span: USUAL_SPAN, end: null, channels: [], liveChannels: [], alarm: null });
export const wish = usual();
let [latest, traces, isComplete, drag] = [null, null, false, null];

export const drawnNames = () => traces?.panels.map(({ name }) => name) ?? [];

function want(changes) {
  Object.assign(wish, changes);
  isComplete = false;
  const isLive = wish.end === null;
  byId("pause").disabled = !isLive;
  byId("later").disabled = isLive;
  byId("live").disabled = isLive && wish.span === USUAL_SPAN;
  document.body.classList.toggle("paused", !isLive);
  write("showing", isLive ? "Live" : wish.alarm ? `Paused at alarm no. ${wish.alarm}` : "Paused");
  document.dispatchEvent(new Event("wish"));
}

// A paused window that is full is not asked for again, so it stays after the archive has moved on.
export function query() {
  if (isComplete || drag) return "no_traces";
  const pairs = ["span", "end", "alarm"].filter((key) => wish[key] !== null).map((key) => [key, wish[key]]);
  return String(new URLSearchParams([...pairs, ...wish.channels.map((name) => ["channel", name])]));
}

// Takes an answer, and returns the traces to draw. One to a wish that has since changed is left out.
export function accept(view, asked) {
  if (latest && latest.run !== view.run) want(usual());
  latest = view;
  if (view.traces && asked === query()) {
    traces = view.traces;
    isComplete = wish.end !== null && wish.end < view.time - 1;
    document.dispatchEvent(new Event("drawn"));
    return traces;
  }
  return isComplete && !drag ? traces : null;
}

export function showAlarm({ id, time }) {
  want({ span: USUAL_SPAN, end: time - BEFORE_ALARM + USUAL_SPAN, channels: [], alarm: id });
  const { top } = byId("controls").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("controls").scrollIntoView();
}

export function choose(channels) {
  want(wish.alarm ? { channels } : { channels, liveChannels: channels });
}

const shownEnd = () => wish.end ?? traces.window[1];

function pauseAt(end, span = wish.span) {
  const kept = Math.min(Math.max(end, latest.first_time + span / 4), latest.time + span);
  showWindow([kept - span, kept]);
  want({ span, end: kept, channels: wish.end === null ? drawnNames() : wish.channels });
}

// The time at this fraction of the width stays where it is. With none, a live view stays live.
function zoom(factor, fraction) {
  const span = Math.min(Math.max(wish.span * factor, SHORTEST_SPAN), LONGEST_SPAN);
  if (wish.end === null && fraction === undefined) return want({ span });
  const alarm = latest.alarms.find(({ id }) => id === wish.alarm);
  const atAlarm = alarm ? 1 - (shownEnd() - alarm.time) / wish.span : NaN;
  const fixed = fraction ?? (atAlarm > 0 && atAlarm < 1 ? atAlarm : 0.5);
  pauseAt(shownEnd() + (1 - fixed) * (span - wish.span), span);
}

const actions = {
  pause: () => pauseAt(shownEnd()),
  live: () => want({ span: USUAL_SPAN, end: null, alarm: null, channels: wish.liveChannels }),
  earlier: () => pauseAt(shownEnd() - wish.span / 2),
  later: () => pauseAt(shownEnd() + wish.span / 2),
  "zoom-in": () => zoom(0.5),
  "zoom-out": () => zoom(2),
};
for (const [id, act] of Object.entries(actions)) byId(id).addEventListener("click", () => traces && act());

function plotUnder(event) {
  const box = traces && event.target.closest(".timed")?.getBoundingClientRect();
  return box && { left: box.left + LEFT_BORDER, width: box.width - LEFT_BORDER - RIGHT_BORDER };
}

function turnWheel(event) {
  const plot = plotUnder(event);
  if (!plot || !event.ctrlKey) return;
  event.preventDefault();
  zoom(event.deltaY < 0 ? 0.8 : 1.25, Math.min(Math.max((event.clientX - plot.left) / plot.width, 0), 1));
}

function startDrag(event) {
  const plot = plotUnder(event);
  if (plot && event.button === 0) drag = { x: event.clientX, end: shownEnd(), scale: wish.span / plot.width };
}

const draggedEnd = (event) => drag.end - (event.clientX - drag.x) * drag.scale;

function endDrag(event) {
  if (!drag) return;
  const end = event.type === "pointerup" && Math.abs(event.clientX - drag.x) > 4 ? draggedEnd(event) : null;
  drag = null;
  if (end === null) showWindow(traces.window);
  else pauseAt(end);
}

byId("signals").addEventListener("wheel", turnWheel, { passive: false, capture: true });
byId("signals").addEventListener("pointerdown", startDrag, true);
addEventListener("pointermove", (event) => drag && showWindow([draggedEnd(event) - wish.span, draggedEnd(event)]), true);
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, endDrag, true);
want({});
