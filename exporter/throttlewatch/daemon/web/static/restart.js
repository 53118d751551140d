// Whether an open pod keeps its figures from before the daemon restarted.

import { cgroupsOf, percent, ratioOf } from "./format.js";

export const KEPT_FOR_MS = 180_000; // longer than a turn of fast sampling, which takes up to 2 minutes

/** The names of the plots and fixes, which a daemon has only once it has profiled the pod. */
function profiledParts(pod) {
  return cgroupsOf(pod).flatMap(({ name, profile, ways_out: fixes }) => {
    const plots = ["periods", "curve"].filter((plot) => profile?.[plot].length);
    return [...plots, ...fixes.map((fix) => fix.action)].map((part) => `${name} ${part}`);
  });
}

function hasNewLimit(now, before) {
  const limits = new Map(cgroupsOf(before).map((each) => [each.name, each.limit_cores]));
  return cgroupsOf(now).some((each) => each.limit_cores && each.limit_cores !== limits.get(each.name));
}

/** True while the new answer only knows less. Another pod, limit or verdict is news, which is shown at once. */
export function isCatchingUp(now, before) {
  const newVerdict = now.status !== before.status && now.status !== "too_early";
  if (now.uid !== before.uid || newVerdict || hasNewLimit(now, before)) return false;
  const present = profiledParts(now);
  return profiledParts(before).some((part) => !present.includes(part));
}

export function restartNotice(now, keptUntil) {
  const ratio = now.status === "throttled" ? ` (${percent(ratioOf(now))} throttled so far)` : "";
  return `The daemon has restarted since, and is measuring again${ratio}. New figures follow by ${new Date(keptUntil).toLocaleTimeString()}.`;
}
