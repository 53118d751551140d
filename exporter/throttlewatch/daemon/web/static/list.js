// The node's pods. The filter and the order are in the address, so they outlast a reload.

import { h } from "./dom.js";
import { NONE, advised, causeTag, cpu, delayOf, empty, hasBacklog, leadOf, limitOf, memory, nameOf, pathOf, percent, problems, ratioOf, span, toneOf } from "./format.js";
import { sparkline } from "./plots.js";

const UNDECIDED = { too_early: "(measuring)", unknown: "(unreadable)" };
const URGENCY = { bad: 3, warn: 2, open: 0, good: 0 };
const DEFAULT_SORT = "-throttled";
let shownOrder = new Map();

function memoryOf(pod) {
  const known = pod.containers.map((each) => each.memory_working_set_bytes).filter((bytes) => bytes != null);
  return pod.pod_cgroup?.memory_working_set_bytes ?? (known.length ? known.reduce((a, b) => a + b) : null);
}

function podCell(pod, lead) {
  const whose = lead.name ? pod.containers.length > 1 && `container ${lead.name}` : pod.containers.length > 0 && "all containers";
  return [h("a", { href: `#${pathOf(pod)}` }, h("span", { class: "faint" }, `${pod.namespace}/`), pod.pod), whose && h("small", {}, whose)];
}

function advisedCell(pod) {
  const { cores, text, note } = advised(pod);
  return [h("span", { class: cores ? "change" : "faint" }, text), note && h("small", {}, note)];
}

// `by` gives the value to sort by. Text starts from A, and numbers from the highest.
const COLUMNS = [
  { id: "pod", title: "Pod", text: true, by: nameOf, cell: podCell },
  {
    id: "throttled", title: "Throttled", hint: "The share of CFS periods in which a CPU limit was hit",
    by: (pod) => URGENCY[toneOf(pod)] + (ratioOf(pod) ?? -0.5),
    cell: (pod) => [sparkline(pod), h("b", {}, pod.status === "unknown" ? "?" : percent(ratioOf(pod)))],
  },
  {
    id: "cause", title: "Cause", text: true, by: (pod) => pod.cause,
    cell: (pod, lead, node) => (pod.cause ? causeTag(pod.cause, node.causes[pod.cause]) : (UNDECIDED[pod.status] ?? (lead.limit_changed && "(new limit)"))),
  },
  {
    id: "delay", title: "Delay", hint: "What the limit adds to work, at the 99th percentile",
    by: (_, lead) => (hasBacklog(lead) ? Infinity : lead.delay_seconds), cell: (_, lead) => delayOf(lead),
  },
  { id: "usage", title: "Usage", by: (_, lead) => lead.usage_cores, cell: (_, lead) => cpu(lead.usage_cores) },
  { id: "request", title: "Request", by: (_, lead) => lead.request_cores, cell: (_, lead) => cpu(lead.request_cores || null) },
  { id: "limit", title: "Limit", by: (_, lead) => lead.limit_cores, cell: (_, lead) => limitOf(lead) },
  { id: "advised", title: "Advised", hint: "The CPU limit that the pod's first fix sets", by: (pod) => advised(pod).cores, cell: advisedCell },
  { id: "memory", title: "Memory", hint: "The whole pod's working set", by: memoryOf, cell: (pod) => memory(memoryOf(pod)) },
  { id: "qos", title: "QoS", text: true, by: (pod) => pod.qos, cell: (pod) => pod.qos ?? NONE },
];

function headline(node) {
  const count = (status) => node.pods.filter((pod) => pod.status === status).length;
  const [throttled, early, unknown] = ["throttled", "too_early", "unknown"].map(count);
  const open = [early && `it is too early to tell for ${early}`, unknown && `${unknown} cannot be read`].filter(Boolean).join(", and ");
  if (!throttled && open) return `Of ${node.pods.length} pods, ${open}.`;
  return `${throttled} of ${node.pods.length} pods ${throttled === 1 ? "is" : "are"} throttled by a CPU limit${open && `; ${open}`}.`;
}

function facts(node) {
  const { requests_cores: requests, allocatable_cores: allocatable } = node.cpu;
  const cores = (value) => Number(value.toFixed(2));
  const full = allocatable && requests != null ? ` All pods on this node together request ${cores(requests)} of its ${cores(allocatable)} CPUs.` : "";
  return `Figures are ${span(node)}.${full}`;
}

function causes(node, filter, change) {
  const cards = Object.entries(node.causes).map(([cause, meaning]) => {
    const count = node.pods.filter((pod) => pod.cause === cause).length, chosen = filter === cause;
    const button = { key: cause, "aria-pressed": String(chosen), onclick: () => change({ filter: chosen ? "" : cause }) };
    return count && h("button", button, h("span", {}, causeTag(cause), h("b", {}, ` ${count} ${count === 1 ? "pod" : "pods"}`)), h("span", { class: "faint" }, meaning));
  });
  return h("div", { class: "causes" }, cards);
}

function matching(pods, filter) {
  const terms = filter.toLowerCase().split(/\s+/);
  return pods.filter((pod) => {
    const text = [nameOf(pod), pod.workload, pod.cause, pod.qos, ...pod.containers.map((each) => each.name)].join(" ").toLowerCase();
    return terms.every((term) => text.includes(term));
  });
}

function sorted(pods, column, descending, hold) {
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b);
  const rows = pods.map((pod) => ({ pod, name: nameOf(pod), value: column.by(pod, leadOf(pod)) }));
  rows.sort((a, b) => (a.value == null) - (b.value == null) || (a.value != null && compare(a.value, b.value) * (descending ? -1 : 1)) || compare(a.name, b.name));
  if (hold) rows.sort((a, b) => (shownOrder.get(a.name) ?? rows.length) - (shownOrder.get(b.name) ?? rows.length));
  shownOrder = new Map(rows.map(({ name }, index) => [name, index]));
  return rows.map(({ pod }) => pod);
}

function table(node, pods, sort, change, hold) {
  const column = COLUMNS.find(({ id }) => id === sort.replace(/^-/, ""));
  if (!column) return table(node, pods, DEFAULT_SORT, change, hold);
  const descending = sort.startsWith("-");
  const head = COLUMNS.map((each) => {
    const next = `${(each === column ? !descending : !each.text) ? "-" : ""}${each.id}`;
    const order = each === column && (descending ? "descending" : "ascending");
    const onclick = () => change({ sort: next === DEFAULT_SORT ? "" : next });
    return h("th", { class: each.id, scope: "col", "aria-sort": order }, h("button", { title: each.hint, onclick }, each.title));
  });
  const rows = sorted(pods, column, descending, hold).map((pod) => {
    const cells = COLUMNS.map(({ id, title, cell }) => h("td", { class: id, "data-title": title }, cell(pod, leadOf(pod), node)));
    return h("tr", { key: `${nameOf(pod)} ${pod.uid}`, class: toneOf(pod) }, cells);
  });
  return h("table", { class: "pods" }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
}

/** With `hold` the rows keep their places, so that a selection keeps its rows. */
export function listView(node, query, change, hold) {
  if (!node.pods.length) return [problems(node), empty("No pod has cgroups on this machine yet. If pods do run here, check --path.cgroup.")];
  const filter = query.get("filter") ?? "", pods = matching(node.pods, filter);
  const input = { type: "search", value: filter, placeholder: "Filter by name, cause or QoS", "aria-label": "Filter pods", oninput: ({ target }) => change({ filter: target.value }) };
  return [
    problems(node),
    h("h1", {}, headline(node)),
    h("p", { class: "faint" }, facts(node)),
    causes(node, filter, change),
    h("p", { class: "filter" }, h("input", input), filter && h("span", { class: "faint" }, `${pods.length} of ${node.pods.length} pods`)),
    pods.length ? table(node, pods, query.get("sort") ?? DEFAULT_SORT, change, hold) : empty("No pod matches the filter."),
    h("p", { class: "faint note" },
      "Throttled is the share of CFS periods in which a CPU limit was hit. Delay is what that adds to work, at the 99th percentile; ",
      "backlog means that the work never catches up. Advised is the CPU limit that the pod's first fix sets.",
      pods.some((pod) => memoryOf(pod) == null) && ` Where Memory is ${NONE}, the daemon reads no memory cgroup of that pod.`),
  ];
}

export function listTitle(node) {
  const throttled = node.pods.filter((pod) => pod.status === "throttled").length;
  return throttled ? `${throttled} throttled` : `${node.pods.length} pods`;
}
