// Numbers as the commands write them, and the small parts that both views show.

import { h } from "./dom.js";

export const NONE = "–";

export function cpu(cores) {
  if (cores == null) return NONE;
  const millicores = Math.round(cores * 1000);
  return millicores && millicores % 1000 === 0 ? `${millicores / 1000}` : `${millicores}m`;
}

export function memory(bytes) {
  if (bytes == null) return NONE;
  const [unit, scale] = [["Gi", 2 ** 30], ["Mi", 2 ** 20], ["Ki", 2 ** 10]].find(([, least]) => bytes >= least) ?? ["", 1];
  return `${Number((bytes / scale).toFixed(1))}${unit}`;
}

export const percent = (ratio) => (ratio == null ? NONE : `${(Math.max(0, ratio) * 100).toFixed(1)}%`);

export function delay(seconds) {
  if (seconds == null) return NONE;
  return seconds >= 10 ? `${seconds.toFixed(1)} s` : `${Number((seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0))} ms`;
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function span({ measured_seconds: measured, window_seconds: length }) {
  return measured < length - 1 ? `over the ${duration(measured)} measured so far` : `over the last ${duration(length)}`;
}

export const nameOf = (pod) => `${pod.namespace}/${pod.pod}`;
export const pathOf = (pod) => [pod.namespace, pod.pod].map((part) => encodeURIComponent(part.toWellFormed?.() ?? part)).join("/");
export const ratioOf = (pod) => (pod.status === "throttled" ? pod.significant_throttle_ratio : pod.throttle_ratio);
export const cgroupsOf = (pod) => [pod.pod_cgroup, ...pod.containers].filter(Boolean);
const bottleneckOf = (pod) => cgroupsOf(pod).find((each) => each.name === pod.worst_container) ?? pod.containers[0] ?? {};

/** The cgroup that a pod's figures are of. Where no limit matters, a lone container says more than its pod. */
export function leadOf(pod) {
  const bottleneck = bottleneckOf(pod);
  return !bottleneck.name && !bottleneck.cause && pod.containers.length === 1 ? pod.containers[0] : bottleneck;
}

export function limitOf(cgroup) {
  if (cgroup.limit_cores) return cpu(cgroup.limit_cores);
  return cgroup.unreadable || cgroup.throttle_ratio != null ? "unknown" : "none";
}

export function toneOf(pod) {
  if (pod.status === "throttled") return "bad";
  if (pod.cause === "contention") return "warn";
  return ["too_early", "unknown"].includes(pod.status) ? "open" : "good";
}

/** It is always throttled, so its work queues up and the delay has no figure. `top` says the same. */
export const hasBacklog = (cgroup) => cgroup.delay_seconds == null && cgroup.cause === "saturated" && cgroup.advice?.limit_is_upper_bound;
export const delayOf = (cgroup) => (hasBacklog(cgroup) ? "backlog" : delay(cgroup.delay_seconds));

/** The daemon orders the fixes and refuses some. A removal has no figure to show. */
export const advisedFix = (cgroup) => cgroup.ways_out?.find((fix) => fix.advised !== false && fix.action !== "remove_limit");
export const awaitsAdvice = (pod) => pod.status === "throttled" && !hasFixes(pod);
const hasFixes = (pod) => cgroupsOf(pod).some((each) => each.ways_out.length);

/** What stands under "Advised": the `cores` that the fix sets, if there is one, as `text` with a `note`. */
export function advised(pod) {
  const lead = leadOf(pod), fix = advisedFix(lead);
  if (fix?.action === "raise_request") return { cores: fix.request_cores, text: cpu(fix.request_cores), note: "as its request" };
  if (fix) {
    const { caveats, is_first_estimate: first } = lead.advice ?? {};
    const notes = [fix.limit_is_next_step && "next step", first && "first estimate", caveats?.length && "low confidence"];
    return { cores: fix.limit_cores, text: cpu(fix.limit_cores), note: notes.filter(Boolean).join(", ") };
  }
  if (hasFixes(pod)) return { text: "see fixes" };
  if (awaitsAdvice(pod)) return { text: "none yet" };
  if (toneOf(pod) !== "good" || pod.throttle_ratio == null) return { text: NONE };
  return { text: "no change", note: lead.required_limit_cores && `bursts fit in ${cpu(lead.required_limit_cores)}` };
}

export const empty = (...text) => h("p", { class: "empty" }, text);
export const warning = (text) => text && h("p", { class: "warning" }, text);
export const problems = (data) => data.problems.map((each) => warning(`Throttling can go unseen: ${each.message}.`));

export function causeTag(cause, meaning) {
  const tone = { negligible: "open", contention: "warn" }[cause] ?? "bad";
  return h("span", { class: `tag ${tone}`, title: meaning }, cause);
}
