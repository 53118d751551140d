// Follows the address, asks the daemon, and says how old the answer is. Addresses are relative, for proxies.

import { h, place, render, restore } from "./dom.js";
import { duration, empty, nameOf, pathOf, problems } from "./format.js";
import { listTitle, listView } from "./list.js";
import { podTitle, podView } from "./pod.js";
import { KEPT_FOR_MS, isCatchingUp, restartNotice } from "./restart.js";

const REFRESH_MS = 5000, TIMEOUT_MS = 10_000, OLD_FROM_SECONDS = 20;
const [list, detail, notice, age, where] = ["list", "pod", "notice", "age", "node"].map((id) => document.getElementById(id));

/** What is known for one address. The list's and the last pod's are kept, so that Back finds all as it was. */
class View {
  data = null; // the last good answer
  trouble = null; // why there is no newer one
  answeredAt = 0; // by the wall clock, which also runs while a laptop sleeps
  daemon = null; // when the daemon that gave `data` started
  keptUntil = null; // while `data` is from before a restart
  scroll = 0;
  place = null;
  choices = new Map();

  constructor(fragment, element) {
    Object.assign(this, { fragment, element, pod: fragment ? podIn(fragment) : null });
  }

  get silentSeconds() { return Math.max(0, Date.now() - this.answeredAt) / 1000; }
  get ageSeconds() { return this.silentSeconds + (this.data.age_seconds ?? 0); }

  /** A restarted daemon has no plots and no fixes at first, so the old ones stay for a while, marked as old. */
  take(outcome) {
    const restarted = this.pod && this.data && outcome.data && outcome.daemon !== this.daemon;
    if (restarted && isCatchingUp(outcome.data, this.data)) {
      this.keptUntil ??= Date.now() + KEPT_FOR_MS;
      if (Date.now() < this.keptUntil) {
        this.trouble = { text: restartNotice(outcome.data, this.keptUntil) };
        return;
      }
    }
    if (outcome.data) this.keptUntil = null;
    Object.assign(this, outcome);
  }

  state = (name) => {
    const set = (changes) => {
      this.choices.set(name, { ...this.choices.get(name), ...changes });
      draw();
    };
    return { ...this.choices.get(name), set };
  };
}

const allPods = new View("", list);
let view = allPods, lastPod = null, timer, request;

function podIn(fragment) {
  try {
    const [namespace, ...rest] = fragment.split("/").map(decodeURIComponent), pod = rest.join("/");
    return [namespace, pod].some((part) => /^\.{0,2}$/.test(part)) ? null : { namespace, pod };
  } catch {
    return null; // a stray percent sign
  }
}

async function ask({ pod }, signal) {
  const reply = await fetch(pod ? `api/v1/pods/${pathOf(pod)}?words=true` : "api/v1/pods", { signal });
  const data = await reply.json().catch(() => null);
  const daemon = reply.headers.get("Throttlewatch-Started-At");
  if (reply.ok && (pod ? data?.words : data?.pods)) return { data, daemon, trouble: null, answeredAt: Date.now() };
  // A proxy answers 404 and 503 too, when the daemon is gone. Only the daemon's own have `problems`.
  if (data?.problems && reply.status === 404) return { trouble: { text: data.error, problems: data.problems } };
  if (data?.problems && reply.status === 503) return { trouble: { text: "The daemon is waiting for its first sample." } };
  throw new Error(reply.ok ? "the answer is not its JSON" : `status ${reply.status}`);
}

function outage(error) {
  const cause = error.name === "AbortError" ? `no reply in ${TIMEOUT_MS / 1000} s` : error.message;
  return { trouble: { outage: true, text: `The daemon does not answer (${cause}). Trying again; if you use a port-forward, check that it still runs.` } };
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const asked = view, mine = (request = new AbortController());
  if (asked.fragment && !asked.pod) return;
  timer = setTimeout(() => mine.abort(), TIMEOUT_MS);
  const outcome = await ask(asked, mine.signal).catch(outage);
  if (mine !== request) return;
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
  const first = !asked.data && outcome.data;
  asked.take(outcome);
  draw({ refreshed: true });
  if (first) arrive();
}

function staleness() {
  const { data, trouble } = view;
  if (!data) return trouble?.outage ? trouble.text : null;
  const stuck = view.ageSeconds > OLD_FROM_SECONDS && data.problems.some((each) => each.reason === "loop");
  const sampledAt = new Date(view.answeredAt - 1000 * (data.age_seconds ?? 0));
  const notLive = `Not live: these figures are from ${sampledAt.toLocaleTimeString()}.`;
  if (trouble) return `${notLive} ${trouble.text}`;
  if (stuck) return `${notLive} The daemon has taken no new sample.`;
  return view.silentSeconds > OLD_FROM_SECONDS ? `${notLive} Waiting for the daemon.` : null;
}

function drawAge() {
  const { data, pod } = view, stale = staleness();
  render(age, data ? `${stale ? "Stale" : "Live"}, ${duration(view.ageSeconds)} old` : "No data");
  age.className = `tag ${stale ? "bad" : data ? "good" : "open"}`;
  notice.hidden = !stale;
  render(notice, stale);
  document.body.classList.toggle("stale", Boolean(stale));
  const { cluster, node } = data ?? allPods.data ?? {};
  render(where, [node, cluster].filter(Boolean).join(" · "));
  const subject = data ? (pod ? podTitle(data) : listTitle(data)) : pod && nameOf(pod);
  document.title = [stale && "Stale", subject, node, "throttlewatch"].filter(Boolean).join(" · ");
}

function changeQuery(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(history.state, "", address);
  draw();
}

function content(refreshed) {
  const { data, pod, fragment, trouble } = view;
  const back = fragment && [" ", h("a", { href: "#" }, "All pods")];
  if (fragment && !pod) return empty("This address names no pod. It should end in #NAMESPACE/POD.", back);
  if (trouble?.outage && !data) return empty("No figures yet.", back);
  if (!data) return [empty(trouble?.text ?? "Loading…", back), trouble?.problems && problems(trouble)];
  if (pod) return podView(data, view.state, view.silentSeconds);
  const selecting = place().ends.some(([node]) => list.querySelector("tbody")?.contains(node));
  return listView(data, new URLSearchParams(location.search), changeQuery, refreshed && selecting);
}

function draw({ refreshed = false } = {}) {
  drawAge();
  render(view.element, content(refreshed));
}

function arrive() {
  view.element.querySelector("h1[tabindex]")?.focus({ preventScroll: true });
  scrollTo(0, view.scroll);
}

function navigate(event) {
  const fragment = location.hash.slice(1);
  if (event) Object.assign(view, { scroll: scrollY, place: view.data && place() });
  if (fragment && fragment !== lastPod?.fragment) {
    lastPod = new View(fragment, detail);
    detail.replaceChildren();
  }
  view = fragment ? lastPod : allPods;
  if (!view.data) view.scroll = history.state?.scroll ?? 0; // after a reload
  [list.hidden, detail.hidden] = [view !== allPods, view === allPods];
  if (view.place) restore(view.place);
  draw({ refreshed: true });
  scrollTo(0, view.scroll);
  refresh();
}

history.scrollRestoration = "manual"; // the browser would scroll before the view is there
addEventListener("scrollend", () => view.data && history.replaceState({ scroll: scrollY }, ""));
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(drawAge, 1000);
navigate();
