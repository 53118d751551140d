// The fixes and commands, each with a button that copies it.

import { h } from "./dom.js";
import { advisedFix, awaitsAdvice, leadOf, warning } from "./format.js";

const THROUGH_THE_API_SERVER = /\/api\/v1\/namespaces\/([a-z0-9-]+)\/(?:pods|services)\/[^/]+\/proxy\//;
const SAID_FOR_MS = 2000;
const FIRST_PROFILE = " It takes up to a minute of fast sampling, or longer while other pods have their turn.";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// navigator.clipboard exists only on https and localhost, and this works everywhere.
function copyByCommand(text) {
  let copied = false;
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    copied = true;
  };
  document.addEventListener("copy", supply);
  document.execCommand("copy");
  document.removeEventListener("copy", supply);
  return copied;
}

async function copy(text, code) {
  if (copyByCommand(text) || (await navigator.clipboard?.writeText(text).then(() => true, () => false))) return "Copied";
  getSelection().selectAllChildren(code);
  return copyByCommand(text) ? "Copied" : "Selected: copy it";
}

function snippet(name, caption, text, state) {
  if (!text) return null;
  const button = state(`copy ${text}`);
  async function onclick({ currentTarget }) {
    button.set({ said: await copy(text, currentTarget.closest(".snippet").querySelector("pre")) });
    setTimeout(() => button.set({ said: null }), SAID_FOR_MS);
  }
  return h("div", { class: "snippet" },
    h("p", {}, h("span", {}, caption), h("button", { onclick, "aria-label": `Copy ${name}`, "aria-live": "polite" }, button.said ?? "Copy")),
    h("pre", { class: name === "YAML" ? "yaml" : "command", tabindex: name === "YAML" && 0 }, text));
}

/** The fix that is open at first: the one whose value the large figure shows. */
function featured(pod) {
  const lead = leadOf(pod), { fixes } = pod.words;
  return fixes.find((each) => each.container === lead.name && each.action === advisedFix(lead)?.action) ?? fixes[0];
}

function fixView(fix, index, pod, state) {
  const patch = fix.workload_command ? "As a patch, for Kustomize or kubectl patch --patch-file:" : "The values to set. Keep the others.";
  const where = pod.cluster ? `, in a context of ${pod.cluster}` : "";
  return h("details", { key: `${fix.container} ${fix.action}`, open: fix === featured(pod) },
    h("summary", {}, `${index + 1}. ${fix.text}`),
    warning(fix.warning),
    h("div", { class: "columns" },
      snippet("YAML", patch, fix.yaml, state),
      h("div", {},
        snippet("command", `For ${pod.workload_kind} ${pod.workload}${where}:`, fix.workload_command, state),
        fix.instead_of_a_command && h("p", {}, fix.instead_of_a_command),
        fix.not_checked && h("p", { class: "unchecked" }, fix.not_checked),
        fix.resize_command ? snippet("resize command", fix.in_place, fix.resize_command, state) : fix.in_place && h("p", { class: "faint" }, fix.in_place))));
}

// In a cluster the commands find the daemons through the kubeconfig, however this page was reached.
function commands({ explain_command: explain, plan_command: plan, try_command: trial, in_cluster: watches, fixes }, state) {
  const [, daemons] = location.pathname.match(THROUGH_THE_API_SERVER) ?? [];
  if (!watches && !daemons) {
    const address = (location.origin + location.pathname).replace(/\/$/, "");
    return snippet("explain command", "The same in a terminal:", explain && `${explain} --url ${quoted(address)}`, state);
  }
  return h("div", { class: "columns" },
    snippet("explain command", fixes.length ? "Check it against the cluster:" : "The same in a terminal:", explain && explain + (daemons ? ` --daemon-namespace ${daemons}` : ""), state),
    snippet("try command", "Measure its demand by resizing one replica for some minutes:", trial && trial + (daemons ? ` --daemon-namespace ${daemons}` : ""), state),
    snippet("plan command", `For all replicas and the last week, from Prometheus${plan?.includes(" --cluster ") ? " (leave --cluster out if it has no such label)" : ""}:`, plan, state));
}

export function pasteView(pod, state) {
  const { fixes } = pod.words, waiting = awaitsAdvice(pod);
  return h("section", { id: "fixes" },
    h("h2", {}, fixes.length || waiting ? "Fixes" : "Commands"),
    waiting && h("p", {}, "There is no advice yet.", leadOf(pod).advice?.limit_above_cores && FIRST_PROFILE),
    fixes.map((fix, index) => fixView(fix, index, pod, state)),
    fixes.length && h("p", { class: "scope" }, "These values cover the replicas on this node only, and know of no manager such as Helm or Argo CD."),
    commands(pod.words, state));
}
