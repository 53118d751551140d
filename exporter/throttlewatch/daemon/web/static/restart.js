// Whether an open pod keeps its figures from before the daemon restarted.

import { cgroupsOf, percent, ratioOf } from "./format.js";

export const KEPT_FOR_MS = 180_000; // longer than a turn of fast sampling, which takes up to 2 minutes

// What a daemon has only once it has profiled a cgroup.
const PARTS = [(cgroup) => cgroup?.ways_out, (cgroup) => cgroup?.profile?.periods, (cgroup) => cgroup?.profile?.curve];

/** True while the new answer only knows less. Another pod, limit or verdict is news, which is shown at once. */
export function isCatchingUp(now, before) {
  const pairs = cgroupsOf(before).map((old) => [old, cgroupsOf(now).find((each) => each.name === old.name)]);
  const newLimit = pairs.some(([old, fresh]) => fresh?.limit_cores && fresh.limit_cores !== old.limit_cores);
  const newVerdict = now.status !== before.status && now.status !== "too_early";
  if (now.uid !== before.uid || newLimit || newVerdict) return false;
  return pairs.some(([old, fresh]) => PARTS.some((part) => part(old)?.length && !part(fresh)?.length));
}

export function restartNotice(now, keptUntil) {
  const ratio = ratioOf(now) == null ? "" : ` (${percent(ratioOf(now))} throttled so far)`;
  return `The daemon has restarted since, and is measuring again${ratio}. New figures follow by ${new Date(keptUntil).toLocaleTimeString()}.`;
}
