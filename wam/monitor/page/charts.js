// Draws the traces, the prediction error and the damping.

import { ask, byId, changed, element, write } from "./dom.js";

const NARROWEST_CHART = 245;
const TICK_SPACING = 90;

async function embed(item, box) {
  const views = await Bokeh.embed.embed_item(structuredClone(item), box);
  return views.roots[0].model;
}

function fill(chart, name, data) {
  chart.document.get_model_by_name(name).data = data;
}

function doubles(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return new Float64Array(bytes.buffer);
}

const decoded = ({ time, value }) => ({ time: doubles(time), value: doubles(value) });

// A channel may be missing throughout, or frozen at one value.
function extent(values) {
  const finite = values.filter(Number.isFinite);
  const [low, high] = finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
  const margin = 0.08 * (high - low) || 1e-3 * Math.abs(high) || 1;
  return { start: low - margin, end: high + margin };
}

// The prediction has its own times, so the tooltip is given the one that covers each frame.
function predictedAt(times, { time, value }) {
  let next = 0;
  return times.map((when) => {
    while (next < time.length && time[next] < when - 1e-6) next++;
    return next > 0 && next < time.length ? value[next] : NaN;
  });
}

function setTimes(chart, box, start, end) {
  chart.x_range.setv({ start, end });
  chart.below[0].ticker.desired_num_ticks = Math.max(3, Math.floor(box.clientWidth / TICK_SPACING) - 1);
}

const items = await ask("charts.json");
const residual = await embed(items.residual, byId("residual"));
const damping = await embed(items.damping, byId("damping"));

// Panels are made once and hidden when spare, however often the choice of channels changes.
const panels = [];

export function showWindow([start, end]) {
  for (const { chart, box } of panels) setTimes(chart, box, start, end);
  setTimes(residual, byId("residual"), start, end);
}

export async function drawTraces(traces) {
  const [count, width] = [traces.panels.length, byId("traces").clientWidth];
  if (!changed(panels, [traces, width])) return;
  const columns = Math.min(count > 8 ? 3 : count > 4 ? 2 : 1, Math.floor(width / NARROWEST_CHART) || 1);
  byId("traces").style.setProperty("--columns", columns);
  const missing = traces.panels.slice(panels.length).map(async () => {
    const [title, box] = [element("h3", ""), element("div", "chart timed")];
    const figure = byId("traces").appendChild(element("figure", "", title, box));
    return { figure, title, box, chart: await embed(items.trace, box) };
  });
  panels.push(...(await Promise.all(missing)));
  panels.forEach(({ figure, title, chart }, index) => {
    const trace = traces.panels[index];
    figure.hidden = !trace;
    if (!trace) return;
    if (changed(title, [trace.title, trace.unit, trace.bad, trace.empty])) {
      const mark = trace.bad ? [element("span", "fault", "■ Bad data"), " "] : [];
      const empty = trace.empty ? [" ", element("small", "empty", "no data kept for this time")] : [];
      title.replaceChildren(...mark, element("bdi", "", trace.title), element("small", "", trace.unit), ...empty);
    }
    const [samples, predicted] = [decoded(trace.samples), decoded(trace.predicted)];
    fill(chart, "samples", { ...samples, predicted: predictedAt(samples.time, predicted) });
    fill(chart, "predicted", predicted);
    fill(chart, "alarms", { time: trace.alarms });
    chart.y_range.setv(extent([...samples.value, ...predicted.value]));
  });
  const errors = decoded(traces.residual.samples);
  const value = errors.value.map((error) => Math.max(error, residual.y_range.start));
  fill(residual, "samples", { time: errors.time, value, error: errors.value });
  fill(residual, "alarms", { time: traces.residual.alarms });
  residual.y_range.end = 1.3 * Math.max(2, ...value.filter(Number.isFinite));
  showWindow(traces.window);
  write("caption", traces.caption);
}

export function drawDamping(view) {
  const { time, percent } = view.readings;
  const { start, end } = extent([Math.max(view.time - 60, view.first_time), view.time, ...time]);
  setTimes(damping, byId("damping"), start, end);
  if (!changed(damping, [view.readings, view.damping_limit])) return;
  damping.y_range.setv({
    start: 1.2 * Math.min(0, ...percent) - 1,
    end: 1.15 * Math.max(2 * view.damping_limit, ...percent),
  });
  fill(damping, "readings", view.readings);
  fill(damping, "limit", { percent: [view.damping_limit] });
}
