// Plots as SVG. Across, all is in percent and nothing is scaled, so text has one size on every screen.

import { h } from "./dom.js";
import { advisedFix, cpu, delay, duration, nameOf, pathOf, percent, span } from "./format.js";

const HEIGHT = 170;
const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

const across = (part) => `${(100 * part).toFixed(2)}%`;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const millicores = (cores) => `${Number((cores * 1000).toFixed(1))}m`; // an axis keeps to one unit
const wholePercent = (ratio) => `${Number((ratio * 100).toFixed(1))}%`;
const label = (part, y, text, more) => h("text", { x: across(part), y, "text-anchor": "middle", ...more }, text);
const upright = (part, kind, top = 0) => h("line", { class: kind, x1: across(part), x2: across(part), y1: top, y2: HEIGHT });
const level = (y, kind) => h("line", { class: kind, x1: 0, x2: "100%", y1: y, y2: y });
const key = (kind, text) => h("span", { class: `key ${kind}` }, text);

/** Round values from `low` to `high`, at most `most` steps apart. */
function ticks(low, high, most = 4) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 2.5, 5, 10].map((each) => each * power).find((each) => (high - low) / each <= most + 0.5);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

/** A value that the pointer or the arrow keys choose. Hovering only shows one, and dragging keeps it. */
function slider(cursor, { low, high, step, value, text }) {
  const snap = (wanted) => clamp(Math.round(wanted / step) * step, low, high);
  const at = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    return snap(low + ((high - low) * (clientX - box.left)) / box.width);
  };
  return {
    role: "slider", tabindex: 0, "aria-valuemin": low, "aria-valuemax": high, "aria-valuenow": value, "aria-valuetext": text,
    onpointerdown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      cursor.set({ chosen: at(event), hovered: null });
    },
    onpointermove: (event) => cursor.set(event.buttons ? { chosen: at(event) } : { hovered: at(event) }),
    onpointerleave: () => cursor.set({ hovered: null }),
    onkeydown(event) {
      if (!(event.key in KEY_STEPS) || event.altKey || event.metaKey) return;
      event.preventDefault();
      cursor.set({ chosen: snap(value + KEY_STEPS[event.key] * step), hovered: null });
    },
  };
}

function figure({ title, subtitle, readout, x, y, control, legend }, ...marks) {
  const axes = [
    y.ticks.map(([at, text]) => [level(at, at === HEIGHT ? "axis" : "grid"), h("text", { x: -8, y: at + 4, "text-anchor": "end" }, text)]),
    x.ticks.map(([part, text]) => [upright(part, "axis", HEIGHT + 5), label(part, HEIGHT + 19, text)]),
    label(0.5, HEIGHT + 38, x.title, { class: "title" }),
    h("text", { class: "title", transform: `translate(-56 ${HEIGHT / 2}) rotate(-90)`, "text-anchor": "middle" }, y.title),
  ];
  return h("figure", { key: title },
    h("figcaption", {}, h("h3", {}, title), h("p", { class: "faint" }, subtitle)),
    h("p", { class: "readout" }, readout),
    h("div", { class: "plot" }, h("svg", { height: HEIGHT + 44, "aria-label": title, ...control }, h("g", {}, axes), h("g", {}, marks))),
    h("p", { class: "legend" }, legend));
}

function scale(most, format) {
  const y = (value) => HEIGHT * (1 - Math.max(0, value) / most);
  return [y, ticks(0, most).map((value) => [y(value), value ? format(value) : "0"])];
}

function bars(values, y, cursor, initial, describe) {
  const count = values.length, index = clamp(Math.round(cursor.hovered ?? cursor.chosen ?? initial), 0, count - 1);
  const readout = describe(index);
  const rects = values.map(({ value, throttled }, at) => {
    const height = value == null ? 0 : Math.max(HEIGHT - y(value), 1.5);
    return h("rect", { class: throttled ? "throttled" : "calm", x: across((at + 0.1) / count), width: across(0.8 / count), y: HEIGHT - height, height });
  });
  const band = h("rect", { class: "band", x: across(index / count), width: across(1 / count), y: -6, height: HEIGHT + 6 });
  // A bar is as wide as a step, so the range reaches half a step beyond the middle of each end.
  const control = slider(cursor, { low: -0.49, high: count - 0.51, step: 1, value: index, text: readout });
  return { readout, marks: [band, rects], control: { ...control, "aria-valuemin": 0, "aria-valuemax": count - 1 } };
}

export function periodPlot(cgroup, cursor, elapsed) {
  const { limit_cores: limit, period_seconds: period, profile } = cgroup, { periods } = profile;
  const usages = periods.map((each) => each.usage_cores), length = periods.length * period;
  const [y, yTicks] = scale(Math.max(1.2 * limit, ...usages), millicores);
  const hit = periods.filter((each) => each.throttled).length;
  const initial = hit ? periods.findLastIndex((each) => each.throttled) : usages.indexOf(Math.max(...usages));
  const { readout, marks, control } = bars(periods.map((each) => ({ value: each.usage_cores, throttled: each.throttled })), y, cursor, initial, (at) =>
    `At ${Number((at * period).toFixed(2))} s: used ${cpu(Math.max(0, usages[at]))} of ${cpu(limit)}, ${periods[at].throttled ? "throttled" : "not throttled"}`);
  return figure({
    title: `Usage in each ${delay(period)} period`,
    subtitle: `Throttled in ${profile.throttled_periods} of ${profile.active_periods} active periods. Sampled ${duration(profile.age_seconds + elapsed)} ago.`,
    readout, control,
    x: { title: "Time in the sample", ticks: ticks(0, length, 5).map((at) => [at / length, `${Number(at.toFixed(2))} s`]) },
    y: { title: "CPU usage", ticks: yTicks },
    legend: [key("throttled", "Throttled"), key("calm", "Not throttled"), key("dashed", `CPU limit, ${cpu(limit)}`), h("span", {}, "The ratio leaves out idle periods.")],
  }, marks, level(y(limit), "bound"));
}

export function historyPlot(pod, cursor) {
  const { throttle_history: history, window_seconds: length, threshold } = pod;
  const [y, yTicks] = scale(Math.min(1, 1.2 * Math.max(2 * threshold, 0.01, ...history)), wholePercent);
  const ago = (slice) => `${Math.round(length * (1 - slice / history.length))} s`;
  const { readout, marks, control } = bars(history.map((value) => ({ value, throttled: value > threshold })), y, cursor, history.length - 1, (at) =>
    `${ago(at)} to ${ago(at + 1)} ago: ${history[at] == null ? "no periods were counted" : `${percent(history[at])} throttled`}`);
  return figure({
    title: "Throttle ratio over time", subtitle: `The pod's highest ratio, ${span(pod)}.`, readout, control,
    x: { title: "Time before the last sample", ticks: [0, 0.2, 0.4, 0.6, 0.8, 1].map((part) => [part, ago(part * history.length)]) },
    y: { title: "Periods throttled", ticks: yTicks },
    legend: [key("throttled", "Above the threshold"), threshold < 1 && key("dashed", `Alert threshold, ${wholePercent(threshold)}`)],
  }, marks, threshold < 1 && level(y(threshold), "bound"));
}

/** Between two points it is a straight line, as in `explain`. */
function predicted(curve, limit) {
  const index = curve.findIndex((point) => point.limit_cores >= limit);
  if (index <= 0) return curve.at(index);
  const [low, high] = [curve[index - 1], curve[index]], part = (limit - low.limit_cores) / (high.limit_cores - low.limit_cores);
  const between = (name) => (low[name] == null ? null : low[name] + part * (high[name] - low[name]));
  return { throttle_ratio: between("throttle_ratio"), delay_seconds: between("delay_seconds") };
}

export function curvePlot(cgroup, threshold, cursor, elapsed) {
  const { curve, age_seconds: age, evidence_seconds: evidence, limit_cores: needed } = cgroup.profile;
  const advised = advisedFix(cgroup)?.limit_cores;
  const enough = advised ?? needed, word = advised ? "Advised" : "Enough";
  const low = curve[0].limit_cores, high = Math.max(curve.at(-1).limit_cores, 1.15 * enough, 1.15 * low);
  const x = (cores) => (cores - low) / (high - low);
  const [y, yTicks] = scale(Math.min(1, 1.1 * Math.max(curve[0].throttle_ratio, 2 * threshold, 0.01)), wholePercent);
  const limit = clamp(cursor.hovered ?? cursor.chosen ?? enough, low, high), point = predicted(curve, limit);
  const tone = point.throttle_ratio > threshold ? "bad" : "good";
  const parts = [`At ${cpu(limit)}: `, `${percent(point.throttle_ratio)} throttled`, point.delay_seconds == null ? "" : `, ${delay(point.delay_seconds)} delay (p99)`];
  const line = [...curve, { ...curve.at(-1), limit_cores: high }].map((each) => `${(1000 * x(each.limit_cores)).toFixed(1)},${y(each.throttle_ratio).toFixed(1)}`).join(" ");
  const present = cgroup.limit_cores >= low - 0.001 && cgroup.limit_cores <= high;
  return figure({
    title: "What if the limit were different?",
    subtitle: `Drag the dot. Predicted from ${duration(evidence)}, sampled ${duration(age + elapsed)} ago.`,
    readout: [parts[0], h("b", { class: tone }, parts[1]), parts[2]],
    control: { class: "draggable", ...slider(cursor, { low, high, step: high > 4 ? 0.05 : high > 0.4 ? 0.01 : 0.001, value: limit, text: parts.join("") }) },
    x: { title: "CPU limit", ticks: ticks(low, high).map((cores) => [x(cores), millicores(cores)]) },
    y: { title: "Periods throttled", ticks: yTicks },
    legend: [
      present && key("present", `Now, ${cpu(cgroup.limit_cores)}`),
      key("advised", `${word}, ${cpu(enough)}: ${percent(predicted(curve, enough).throttle_ratio)} throttled`),
      threshold < 1 && key("dashed", `Alert threshold, ${wholePercent(threshold)}`),
    ],
  },
  h("svg", { viewBox: `0 0 1000 ${HEIGHT}`, width: "100%", height: HEIGHT, preserveAspectRatio: "none" },
    h("polygon", { class: "area", points: `0,${HEIGHT} ${line} 1000,${HEIGHT}` }), h("polyline", { class: "curve", points: line })),
  threshold < 1 && level(y(threshold), "bound"),
  present && upright(Math.max(0, x(cgroup.limit_cores)), "present"),
  upright(x(enough), "advised"),
  upright(x(limit), "cursor", y(point.throttle_ratio)),
  h("circle", { class: `handle ${tone}`, cx: across(x(limit)), cy: y(point.throttle_ratio), r: 8 }));
}

/** How one period goes when the work is there from its start. */
export function periodStrip({ limit_cores: limit, period_seconds: period, profile }) {
  const threads = Math.max(1, Math.round(profile.parallelism)), part = limit / threads;
  if (!profile.stalled_share || part >= 1) return null;
  return h("figure", { class: "strip" },
    h("figcaption", {}, h("h3", {}, "One period under full load"),
      h("p", { class: "faint" }, `A ${cpu(limit)} limit is ${delay(limit * period)} of CPU time in every ${delay(period)}${threads > 1 ? `, and ${threads} busy threads share it` : ""}.`)),
    h("svg", { height: 22, "aria-hidden": "true" },
      h("rect", { class: "calm", width: across(part), height: 22 }), h("rect", { class: "throttled", x: across(part), width: across(1 - part), height: 22 })),
    h("p", { class: "legend" }, key("calm", `Runs for ${delay(part * period)}`), key("throttled", `Is paused for ${delay((1 - part) * period)}`)));
}

export function neighborPlot({ noisy_neighbors: neighbors }) {
  const most = Math.max(...neighbors.map((each) => each.request_cores + each.excess_cores));
  const rows = neighbors.map((each) => [
    h("p", { class: "neighbor" }, h("a", { href: `#${pathOf(each)}` }, nameOf(each)), ` used ${cpu(each.request_cores + each.excess_cores)}, and requests ${cpu(each.request_cores ?? 0)}`),
    h("svg", { height: 16, "aria-hidden": "true" },
      h("rect", { class: "calm", width: across(each.request_cores / most), height: 16 }),
      h("rect", { class: "excess", x: across(each.request_cores / most), width: across(each.excess_cores / most), height: 16 })),
  ]);
  return h("figure", { class: "strip" }, h("figcaption", {}, h("h3", {}, "Who used the CPU while it waited")), rows,
    h("p", { class: "legend" }, key("calm", "Within its request"), key("excess", "Beyond it")));
}

export function sparkline({ throttle_history: history, threshold, status }) {
  const rects = history.map((ratio, index) => {
    const height = ratio == null ? 0 : 1 + 17 * ratio;
    return h("rect", { class: status === "throttled" && ratio > threshold ? "throttled" : "calm", x: index * 6, y: 18 - height, width: 5, height });
  });
  return rects.length && h("svg", { class: "spark", width: 60, height: 18, "aria-hidden": "true" }, rects);
}
