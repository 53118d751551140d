// Plots as SVG, and numbers as Kubernetes writes them.

const WIDTH = 520, HEIGHT = 210, LEFT = 54, RIGHT = 500, TOP = 20, BOTTOM = 184;

export function cpu(cores) {
  if (cores == null) return "–";
  const millicores = Math.round(cores * 1000);
  return millicores && millicores % 1000 === 0 ? `${millicores / 1000}` : `${millicores}m`;
}

export const percent = (ratio) => (ratio == null ? "–" : `${(ratio * 100).toFixed(1)}%`);

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);

function level(y, text) {
  return [shape("path", { class: "bound", d: `M${LEFT} ${y}H${RIGHT}` }), label(LEFT - 6, y + 4, "end", text)];
}

function frame(title, ...parts) {
  const axes = shape("path", { class: "axis", d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}` });
  return shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title }, axes, ...parts);
}

export function sparkline(history, threshold) {
  const bars = history.map((ratio, index) => {
    const height = ratio == null ? 0 : 1 + 17 * ratio;
    return shape("rect", { class: ratio > threshold ? "held" : "calm", x: index * 8, y: 18 - height, width: 7, height });
  });
  return shape("svg", { class: "spark", viewBox: "0 0 80 18", "aria-hidden": true }, ...bars);
}

export function periodPlot(cgroup) {
  const { periods } = cgroup.profile;
  const most = Math.max(cgroup.limit_cores * 1.15, ...periods.map((period) => period.usage_cores));
  const y = (cores) => BOTTOM - ((BOTTOM - TOP) * cores) / most;
  const step = (RIGHT - LEFT) / periods.length;
  const bars = periods.map(({ usage_cores: used, throttled }, index) => {
    const height = Math.max(BOTTOM - y(used), throttled ? 2 : 0);
    const place = { x: LEFT + index * step, y: BOTTOM - height, width: step * 0.8, height };
    const tip = shape("title", {}, cpu(used) + (throttled ? ", throttled" : ""));
    return shape("rect", { class: throttled ? "held" : "calm", ...place }, tip);
  });
  const seconds = (periods.length * cgroup.period_seconds).toFixed(1);
  return frame(
    "Usage in each period against the limit",
    ...bars,
    ...level(y(cgroup.limit_cores), cpu(cgroup.limit_cores)),
    label(LEFT, HEIGHT - 8, "middle", "0 s"),
    label(RIGHT, HEIGHT - 8, "middle", `${seconds} s`),
  );
}

export function curvePlot(cgroup, threshold) {
  const { curve } = cgroup.profile;
  const advised = cgroup.advice.limit_cores;
  const first = curve[0].limit_cores;
  const last = Math.max(curve.at(-1).limit_cores, 1.1 * (advised ?? first));
  const most = Math.max(curve[0].throttle_ratio, 2 * threshold, 0.01);
  const x = (cores) => LEFT + ((RIGHT - LEFT) * (cores - first)) / (last - first);
  const y = (ratio) => BOTTOM - ((BOTTOM - TOP) * ratio) / most;
  const points = curve.map((point) => `${x(point.limit_cores)},${y(point.throttle_ratio)}`).join(" ");
  const mark = advised
    ? [shape("path", { class: "advised", d: `M${x(advised)} ${TOP}V${BOTTOM}` }), label(x(advised), TOP - 6, "end", `advised ${cpu(advised)}${cgroup.advice.caveats.length ? " (low confidence)" : ""}`)]
    : [];
  return frame(
    "Predicted throttle ratio at each limit",
    ...level(y(threshold), percent(threshold)),
    shape("polyline", { class: "curve", points }),
    ...mark,
    label(LEFT - 6, TOP + 4, "end", percent(most)),
    label(LEFT, HEIGHT - 8, "middle", cpu(first)),
    label(RIGHT, HEIGHT - 8, "middle", cpu(last)),
  );
}
