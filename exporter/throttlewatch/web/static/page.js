// Names come from users, so they only ever become text nodes. Addresses are relative, for proxies.

import { cpu, curvePlot, percent, periodPlot, sparkline } from "./plots.js";

const REFRESH_MS = 5000;
const [content, problem, filter, node] = ["content", "problem", "filter", "node"].map((id) => document.getElementById(id));
let redraw = null, timer, latest = 0;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.flat().filter((child) => child));
  return made;
}

const empty = (...text) => element("p", { className: "empty" }, text);
const faint = (...text) => element("p", { className: "faint" }, text);
const list = (items) => items.length && element("ul", {}, items.map((item) => element("li", {}, item)));
const mebibytes = (bytes) => `${Math.round(bytes / 2 ** 20)}Mi`;
const isHeld = (pod) => pod.significant_throttle_ratio > pod.threshold;

function advised(cgroup) {
  const advice = cgroup?.advice;
  if (advice?.limit_cores) return (advice.limit_is_upper_bound ? "≤ " : "") + cpu(advice.limit_cores);
  return advice?.limit_above_cores ? `> ${cpu(advice.limit_above_cores)}` : "";
}

function row(pod) {
  const focus = pod.containers.find((each) => each.name === pod.worst_container) ?? pod.pod_cgroup;
  const href = `#${encodeURIComponent(pod.namespace)}/${encodeURIComponent(pod.pod)}`;
  const cells = [
    element("a", { href }, `${pod.namespace}/${pod.pod}`),
    element("span", { className: isHeld(pod) ? "bad" : "" }, percent(pod.throttle_ratio)),
    sparkline(pod.throttle_history, pod.threshold),
    cpu(focus?.usage_cores),
    cpu(focus?.request_cores || null),
    cpu(focus?.limit_cores),
    pod.cause,
    advised(focus),
  ];
  return element("tr", {}, cells.map((cell) => element("td", {}, cell)));
}

function nodeView(data) {
  if (!data.pods.length) {
    return [empty("No pod has cgroups on this machine yet. If pods do run here, check --path.cgroup.")];
  }
  const pods = data.pods.filter((pod) => `${pod.namespace}/${pod.pod}`.includes(filter.value.trim()));
  const titles = ["Pod", "Throttled", "Trend", "Usage", "Request", "Limit", "Cause", "Advised limit"];
  const head = element("thead", {}, element("tr", {}, titles.map((title) => element("th", {}, title))));
  const { requests_cores: requests, allocatable_cores: allocatable } = data.cpu;
  return [
    faint(
      `${data.pods.filter(isHeld).length} of ${data.pods.length} pods are held back by a CPU limit, over the last ${Math.round(data.window_seconds)} s.`,
      allocatable && requests != null && ` They request ${cpu(requests)} of the node's ${cpu(allocatable)} CPUs.`,
    ),
    pods.length
      ? element("div", { className: "scroll" }, element("table", {}, head, element("tbody", {}, pods.map(row))))
      : empty("No pod matches the filter."),
  ];
}

function wayText(way) {
  const request = `request ${cpu(way.request_cores)}`;
  const action = {
    remove_limit: `Remove the CPU limit and ${request}.`,
    raise_limit: `Raise the limit to ${cpu(way.limit_cores)} and ${request}.`,
    raise_request: `Raise the request to ${cpu(way.request_cores)}.`,
  }[way.action];
  return [
    action,
    way.qos_after && `The pod is then ${way.qos_after}.`,
    way.in_place && "An in-place resize can do it.",
    way.fits_on_node === false && "That request does not fit on this node.",
  ].filter((part) => part).join(" ");
}

function plots(cgroup, pod) {
  const figure = (plot, caption) => element("figure", {}, plot, element("figcaption", {}, caption));
  const { profile } = cgroup;
  if (!profile?.periods.length || !cgroup.limit_cores) {
    return cgroup.advice?.limit_above_cores && faint("The plots appear once this quota has had its turn at fast sampling.");
  }
  const noCurve = profile.demand_hidden ? "it is always throttled, which hides its demand" : "too few bursts so far";
  return element(
    "div",
    { className: "plots" },
    figure(periodPlot(cgroup), "Usage in each period against the limit. Red periods were throttled."),
    profile.curve.length
      ? figure(curvePlot(cgroup, pod.threshold), "What if: the predicted ratio at each limit.")
      : empty(`No what-if curve: ${noCurve}.`),
  );
}

function cgroupView(cgroup, pod) {
  const state = cgroup.throttle_ratio == null ? "no CPU limit" : `throttled in ${percent(cgroup.throttle_ratio)} of periods`;
  const outer = cgroup.name && cgroup.cause && pod.pod_cgroup?.throttle_ratio;
  const byPod = outer > cgroup.throttle_ratio + 0.01 && `, and in ${percent(outer)} by its pod's quota`;
  const facts = [
    `usage ${cpu(cgroup.usage_cores)}`,
    cgroup.request_cores && `request ${cpu(cgroup.request_cores)}`,
    cgroup.limit_cores && `limit ${cpu(cgroup.limit_cores)}`,
    cgroup.memory_working_set_bytes != null &&
      `memory ${mebibytes(cgroup.memory_working_set_bytes)}${cgroup.memory_limit_bytes ? ` of ${mebibytes(cgroup.memory_limit_bytes)}` : ""}`,
    cgroup.oom_kills && `OOM kills ${cgroup.oom_kills}`,
  ];
  return element(
    "section",
    {},
    element("h3", {}, `${cgroup.name ? `Container ${cgroup.name}` : "The pod as a whole"}: ${state}`, byPod, cgroup.cause && ` (${cgroup.cause})`),
    faint(facts.filter((fact) => fact).join(" · ")),
    plots(cgroup, pod),
    list([...cgroup.evidence, ...cgroup.drift.map((each) => `Drift: ${each.setting} is ${each.actual}, not ${each.expected}.`)]),
    cgroup.ways_out.length && element("h3", {}, "Ways out"),
    list(cgroup.ways_out.map(wayText)),
  );
}

function podView(pod) {
  const facts = [
    pod.workload && `${pod.workload_kind} ${pod.workload}`,
    pod.qos,
    pod.eviction_rank && `number ${pod.eviction_rank} for eviction`,
    pod.muted && "raises no alert",
  ];
  const own = pod.pod_cgroup;
  const showOwn = own && (own.cause || own.drift.length || !pod.containers.length);
  return [
    element("a", { href: "#" }, "← All pods"),
    element("h2", {}, `${pod.namespace}/${pod.pod}`),
    faint(facts.filter((fact) => fact).join(" · ")),
    ...[...(showOwn ? [own] : []), ...pod.containers].map((cgroup) => cgroupView(cgroup, pod)),
    isHeld(pod) && faint("For commands to paste, run throttlewatch explain with this pod's name."),
  ];
}

async function load(pod) {
  const reply = await fetch(`api/v1/pods${pod && `/${pod}`}`, { signal: AbortSignal.timeout(2 * REFRESH_MS) });
  if (reply.status === 404 && pod) return () => [empty("This pod has no cgroups on this node. ", element("a", { href: "#" }, "All pods"))];
  if (reply.status === 503) return () => [empty("Waiting for the first sample…")];
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  const data = await reply.json();
  node.textContent = data.node ?? "";
  return () => (pod ? podView(data) : nodeView(data));
}

function draw() {
  const focused = content.contains(document.activeElement) && document.activeElement.href;
  const scrolled = content.querySelector(".scroll")?.scrollLeft;
  content.replaceChildren(...(redraw?.() ?? []).filter((part) => part));
  content.querySelector(".scroll")?.scrollTo(scrolled ?? 0, 0);
  [...content.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  clearTimeout(timer);
  const pod = location.hash.slice(1), turn = ++latest;
  filter.hidden = Boolean(pod);
  const outcome = await load(pod).catch((error) => error);
  if (turn !== latest) return;
  const failed = outcome instanceof Error;
  problem.hidden = !failed;
  problem.textContent = failed ? `The daemon does not answer (${outcome.message}). Trying again; if you use a port-forward, check that it still runs.` : "";
  content.classList.toggle("stale", failed);
  if (!failed) redraw = outcome;
  if (getSelection().isCollapsed) draw(); // or text could not be copied
  timer = setTimeout(refresh, REFRESH_MS);
}

filter.addEventListener("input", draw);
addEventListener("hashchange", () => {
  redraw = null;
  getSelection().removeAllRanges();
  refresh();
});
refresh();
