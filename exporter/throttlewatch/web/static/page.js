// Names come from users, so they only ever become text nodes. Addresses are relative, for proxies.

import { cpu, curvePlot, percent, periodPlot, sparkline } from "./plots.js";

const REFRESH_MS = 5000;
const UNDECIDED = { too_early: "(measuring)", unknown: "(unreadable)" };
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
const isThrottled = (pod) => pod.significant_throttle_ratio > pod.threshold;
const problems = (data) => data.problems.map((each) => element("p", { className: "bad" }, `Throttling can go unseen: ${each.message}.`));

function span({ measured_seconds: measured, window_seconds: length }) {
  return measured < length - 1 ? `over the ${Math.round(measured)} s measured so far` : `over the last ${Math.round(length)} s`;
}

function summary(data) {
  const count = (status) => data.pods.filter((pod) => pod.status === status).length;
  const [throttled, early, unknown] = ["throttled", "too_early", "unknown"].map(count);
  const open = [early && `it is too early to tell for ${early}`, unknown && `${unknown} cannot be read`].filter((part) => part).join(", and ");
  if (!throttled && open) return `Of ${data.pods.length} pods, ${open}. Figures are ${span(data)}.`;
  return `${throttled} of ${data.pods.length} pods are throttled by a CPU limit, ${span(data)}${open && `; ${open}`}.`;
}

function advised(cgroup) {
  const advice = cgroup?.advice;
  if (advice?.limit_cores) return (advice.limit_is_upper_bound ? "≤ " : "") + cpu(advice.limit_cores) + (advice.caveats.length ? " (low confidence)" : "");
  if (advice?.limit_above_cores) return `> ${cpu(advice.limit_above_cores)}`;
  return cgroup?.required_limit_cores ? `needs ${cpu(cgroup.required_limit_cores)}` : "";
}

function row(pod) {
  const bottleneck = pod.containers.find((each) => each.name === pod.worst_container) ?? pod.pod_cgroup;
  const href = `#${encodeURIComponent(pod.namespace)}/${encodeURIComponent(pod.pod)}`;
  const cells = [
    element("a", { href }, `${pod.namespace}/${pod.pod}`),
    element("span", { className: isThrottled(pod) ? "bad" : "" }, pod.status === "unknown" ? "?" : percent(pod.throttle_ratio)),
    sparkline(pod.throttle_history, pod.threshold),
    cpu(bottleneck?.usage_cores),
    cpu(bottleneck?.request_cores || null),
    cpu(bottleneck?.limit_cores),
    pod.delay_seconds != null && `${Math.round(pod.delay_seconds * 1000)} ms`,
    pod.cause ?? UNDECIDED[pod.status],
    advised(bottleneck),
  ];
  return element("tr", {}, cells.map((cell) => element("td", {}, cell)));
}

function nodeView(data) {
  if (!data.pods.length) {
    return [...problems(data), empty("No pod has cgroups on this machine yet. If pods do run here, check --path.cgroup.")];
  }
  const pods = data.pods.filter((pod) => `${pod.namespace}/${pod.pod}`.includes(filter.value.trim()));
  const titles = ["Pod", "Throttled", "Trend", "Usage", "Request", "Limit", "Delay", "Cause", "Advised limit"];
  const head = element("thead", {}, element("tr", {}, titles.map((title) => element("th", {}, title))));
  const { requests_cores: requests, allocatable_cores: allocatable } = data.cpu;
  return [
    ...problems(data),
    faint(
      summary(data),
      allocatable && requests != null && ` They request ${cpu(requests)} of the node's ${cpu(allocatable)} CPUs.`,
    ),
    pods.length
      ? element("div", { className: "scroll" }, element("table", {}, head, element("tbody", {}, pods.map(row))))
      : empty("No pod matches the filter."),
  ];
}

function fixText(fix, advice) {
  const request = `request ${cpu(fix.request_cores)}`;
  const action = {
    remove_limit: `Remove the CPU limit and ${request}.`,
    raise_limit: `Raise the limit to ${cpu(fix.limit_cores)} and ${request}.`,
    raise_request: `Raise the request to ${cpu(fix.request_cores)}.`,
  }[fix.action];
  return [
    action,
    fix.action === "raise_limit" && fix.limit_cores === advice.next_limit_cores && fix.limit_cores !== advice.limit_cores && "That is a next step: look again afterwards.",
    fix.action === "raise_limit" && advice.caveats.length && `Low confidence: ${advice.caveats.join(" ")}`,
    fix.qos_after && `The pod is then ${fix.qos_after}.`,
    fix.in_place && "An in-place resize can do it.",
    fix.fits_on_node === false && "That request does not fit on this node.",
  ].filter((part) => part).join(" ");
}

function plots(cgroup, pod) {
  const figure = (plot, caption) => element("figure", {}, plot, element("figcaption", {}, caption));
  const { profile } = cgroup;
  if (!profile?.periods.length || !cgroup.limit_cores || !cgroup.advice) {
    return cgroup.advice?.limit_above_cores && faint("The plots appear once this container has had its turn at fast sampling.");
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
  const noRatio = cgroup.unreadable ? "its CPU counters or its limit cannot be read" : "no CPU limit";
  const measured = span({ ...pod, measured_seconds: cgroup.measured_seconds });
  const state = cgroup.throttle_ratio == null ? noRatio : `throttled in ${percent(cgroup.throttle_ratio)} of periods ${measured}`;
  const outer = cgroup.name && cgroup.cause && pod.pod_cgroup?.throttle_ratio;
  const byPod = outer > cgroup.throttle_ratio + 0.05 && `, and in ${percent(outer)} by its pod's limit`;
  const facts = [
    `usage ${cpu(cgroup.usage_cores)}`,
    cgroup.request_cores && `request ${cpu(cgroup.request_cores)}`,
    cgroup.limit_cores && `limit ${cpu(cgroup.limit_cores)}`,
    cgroup.memory_working_set_bytes != null &&
      `memory ${mebibytes(cgroup.memory_working_set_bytes)}${cgroup.memory_limit_bytes ? ` of ${mebibytes(cgroup.memory_limit_bytes)}` : ""}`,
    !cgroup.advice && cgroup.required_limit_cores && `needs a limit of ${cpu(cgroup.required_limit_cores)}`,
    cgroup.oom_kills && `OOM kills ${cgroup.oom_kills}`,
  ];
  return element(
    "section",
    {},
    element("h3", {}, `${cgroup.name ? `Container ${cgroup.name}` : "The pod as a whole"}: ${state}`, byPod, cgroup.cause && ` (${cgroup.cause})`),
    faint(facts.filter((fact) => fact).join(" · ")),
    plots(cgroup, pod),
    list([...cgroup.evidence, ...cgroup.drift.map((each) => `Drift: ${each.setting} is ${each.actual}, not ${each.expected}.`)]),
    cgroup.ways_out.length && element("h3", {}, "Fixes"),
    list(cgroup.ways_out.map((fix) => fixText(fix, cgroup.advice))),
  );
}

function podView(pod) {
  const facts = [
    pod.workload && `${pod.workload_kind} ${pod.workload}`,
    pod.qos,
    pod.eviction_rank && `number ${pod.eviction_rank} for eviction`,
    pod.muted && "raises no alert",
    pod.status === "too_early" && "too early to rule out throttling",
  ];
  const own = pod.pod_cgroup;
  const showOwn = own && (own.cause || own.drift.length || (own.unreadable && pod.status === "unknown") || !pod.containers.length);
  return [
    element("a", { href: "#" }, "← All pods"),
    element("h2", {}, `${pod.namespace}/${pod.pod}`),
    faint(facts.filter((fact) => fact).join(" · ")),
    ...problems(pod),
    ...[...(showOwn ? [own] : []), ...pod.containers].map((cgroup) => cgroupView(cgroup, pod)),
    isThrottled(pod) && faint("For commands to paste, run throttlewatch explain with this pod's name."),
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
