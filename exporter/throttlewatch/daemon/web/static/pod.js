// One pod. The sentences come from the daemon, and are those that `explain` prints.

import { h } from "./dom.js";
import { NONE, advised, cgroupsOf, cpu, delayOf, leadOf, limitOf, nameOf, percent, problems, ratioOf, toneOf, warning } from "./format.js";
import { pasteView } from "./paste.js";
import { curvePlot, historyPlot, neighborPlot, periodPlot, periodStrip } from "./plots.js";

const list = (items) => items.length && h("ul", {}, items.map((item) => h("li", {}, item)));

function figures(pod) {
  const lead = leadOf(pod), waits = lead.cause === "contention", advice = advised(pod);
  const all = [
    waits ? ["Waits for a CPU", percent(lead.waiting_share), "warn"] : ["Periods throttled", pod.status === "unknown" ? "?" : percent(ratioOf(pod)), pod.status === "throttled" && "bad"],
    ["Delay (p99)", delayOf(lead)],
    ["CPU usage", cpu(lead.usage_cores)],
    ["CPU request", cpu(lead.request_cores || null)],
    ["CPU limit", limitOf(lead)],
    ["Advised", advice.text, advice.cores && "good", advice.note],
  ];
  const known = all.filter(([, value]) => value !== NONE);
  return [
    h("p", { class: "whose" }, lead.name ? `Container ${lead.name}` : "The pod as a whole"),
    h("dl", {}, known.map(([title, value, tone, note]) => h("div", { key: title }, h("dt", {}, title), h("dd", { class: tone }, value, note && h("small", {}, note))))),
  ];
}

function plots(cgroup, pod, state, elapsed) {
  const { profile } = cgroup, cursor = (plot) => state(`${plot} ${cgroup.name}`);
  const limited = cgroup.limit_cores && cgroup.cause !== "contention";
  const periods = limited && profile?.periods.length && periodPlot(cgroup, cursor("periods"), elapsed);
  const curve = profile?.curve.length && profile.limit_cores && cgroup.cause !== "contention" && curvePlot(cgroup, pod.threshold, cursor("curve"), elapsed);
  const history = cgroup === leadOf(pod) && pod.throttle_history.some(Boolean) && historyPlot(pod, cursor("history"));
  return [periods, curve, history];
}

function cgroupView(said, pod, state, elapsed) {
  if (!said.heading && !said.evidence.length) return null;
  const cgroup = cgroupsOf(pod).find((each) => each.name === said.name);
  const hidden = cgroup.cause && cgroup.profile?.demand_hidden && "There is no what-if curve: it is always throttled, which hides its demand.";
  const text = h("div", { key: "evidence" },
    cgroup.cause && cgroup.profile && cgroup.limit_cores && periodStrip(cgroup),
    list([...said.evidence, hidden].filter(Boolean)));
  return h("section", { key: `cgroup ${said.name}` },
    h("h2", {}, said.heading ?? `Container ${said.name}`),
    said.meaning && h("p", { class: "meaning" }, said.meaning),
    warning(said.low_confidence),
    h("div", { class: "columns" }, plots(cgroup, pod, state, elapsed), cgroup.noisy_neighbors.length && neighborPlot(cgroup), said.evidence.length && text));
}

/** `state(name)` keeps what the user chose in a plot. `elapsed` is the time since the sample, in seconds. */
export function podView(pod, state, elapsed) {
  const { words } = pod;
  const facts = [pod.workload && pod.workload_kind !== "Pod" && `${pod.workload_kind} ${pod.workload}`, pod.qos, pod.muted && "raises no alert"];
  // What needs a change comes before the fixes, and what is only good to know after them.
  const troubled = (said) => cgroupsOf(pod).some((each) => each.name === said.name && each.cause) || !words.fixes.length;
  const sections = (wanted) => words.cgroups.filter((said) => troubled(said) === wanted).map((said) => cgroupView(said, pod, state, elapsed));
  const usage = words.cgroups.filter((said) => said.name || said.heading || !pod.containers.length).map((said) => said.usage);
  return [
    h("p", { class: "back" }, h("a", { href: "#" }, "← All pods")),
    h("h1", { tabindex: -1 }, nameOf(pod)),
    h("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    problems(pod),
    h("section", { class: `verdict ${toneOf(pod)}` }, h("p", { id: "verdict" }, words.verdict), figures(pod)),
    words.warnings.map(warning),
    sections(true),
    pasteView(pod, state),
    sections(false),
    h("section", {}, h("h2", {}, "On its node"), list([...usage, ...words.on_its_node])),
  ];
}

export const podTitle = (pod) => (pod.status === "throttled" ? `${percent(ratioOf(pod))} ${nameOf(pod)}` : nameOf(pod));
