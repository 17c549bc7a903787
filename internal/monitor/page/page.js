import { brief, drawGraph, duration, element, sparkline, whole } from "./draw.js";

const byId = (id) => document.getElementById(id);

// Tones, the most urgent first, with the words that count their tables.
const tones = { bad: "failed or down", warn: "to look at", busy: "catching up", good: "live", quiet: "at rest" };
const urgency = Object.keys(tones);
const phaseTones = {
  "failed": "bad", "not running": "bad", "not followed": "bad", "retrying": "warn", "waiting for transactions": "warn",
  "starting": "busy", "queued": "busy", "snapshot": "busy", "catching up": "busy", "rebuilding": "busy",
  "polling": "good", "streaming": "good", "reconciling": "good", "following": "good",
};

let state = null;
let chosen = ""; // the table in the graphs
let rows = new Map(); // elements, by table

const jobsOf = (table) => [table.source, ...table.sinks].filter(Boolean);
const nameOf = (job) => job.target ?? job.table ?? "a query";
const phaseTone = (job) => phaseTones[job.phase] ?? "quiet";
const since = (time) => duration(Math.max(state.now - Date.parse(time), 0) / 1000);

function toneOf(table) {
  const found = jobsOf(table).flatMap((job) => [phaseTone(job), (job.heldBy || job.warning) && "warn", job.owedRound && "busy"]);
  return urgency.find((tone) => found.includes(tone));
}

function lagInWords({ lag }) {
  if (!lag) return "lag unknown";
  if (!lag.seconds && !lag.records) return "no lag";
  const records = lag.records ? ` (${lag.estimated ? "about " : ""}${count(lag.records, "record")})` : "";
  return `${duration(lag.seconds)} behind${records}`;
}

function count(n, noun) {
  return `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
}

function drawJob(job) {
  const facts = [
    count(job.expected ? job.written : job.rows, "row"), lagInWords(job), job.mended && `${whole(job.mended)} mended`, job.safeValue && `safe to ${job.safeValue}`,
  ];
  const drawn = element("div", "job",
    element("div", "title", element("span", "name", nameOf(job)), element("span", `pill ${phaseTone(job)}`, job.phase)),
    element("div", "facts", facts.filter(Boolean).join(" · ")),
    job.expected > job.written && Object.assign(element("progress", ""), { max: job.expected, value: job.written }));
  drawn.title = `process ${job.process}`;
  return drawn;
}

function drawNotes(job) {
  const note = (tone, text) => element("p", `note ${tone}`, element("b", "", `${nameOf(job)}: `), text);
  const recovered = job.phase !== "failed" && job.phase !== "retrying";
  return [
    job.heldBy && note("warn", `held back for ${since(job.heldSince)} by ${job.heldBy}`),
    job.owedRound && note("warn", `must be compared with its topic, because ${job.owedRound.cause}`),
    !job.owedRound && job.settledRound && note("quiet", `was compared with its topic ${since(job.settledRound.at)} ago, because ${job.settledRound.cause}`),
    job.warning && note("warn", job.warning),
    job.lastSeen && note("bad", `process ${job.process} was last heard ${since(job.lastSeen)} ago`),
    job.lastError && note(recovered ? "quiet" : phaseTone(job), `${job.lastError.message} (${since(job.lastError.at)} ago)`),
  ];
}

function drawLog(log) {
  const megabytes = (bytes) => `${whole(Math.round(bytes / 1e6))} MB`;
  const facts = [
    `${log.lagSeconds < 1 ? `${Math.round(log.lagSeconds * 1000)} ms` : duration(log.lagSeconds)} from commit to Kafka`,
    "heldBytes" in log && `${megabytes(log.heldBytes)} of WAL held`,
    "heldBytes" in log && ("roomBytes" in log ? `room for ${megabytes(log.roomBytes)} more` : "no limit"),
    "roomSeconds" in log && `Ladle can be down for ${duration(log.roomSeconds)} before the log is purged`,
  ];
  return element("p", "facts", element("b", "", `Log stream ${log.stream}: `), facts.filter(Boolean).join(" · "));
}

function drawTable(table) {
  const button = element("button", "name", table.topic);
  button.title = "Show this table in the graphs";
  button.ariaPressed = table.id === chosen;
  button.onclick = () => choose(table.id);
  const absent = (what) => element("div", "absent", `No ${what} has reported`);
  return element("li", `${toneOf(table)} ${table.id === chosen ? "chosen" : ""}`,
    table.source ? drawJob(table.source) : absent("source"),
    element("div", "topic",
      element("div", "", button, element("div", "facts", table.rate ? `${brief(table.rate)} rows/s` : "idle")), sparkline(table.spark)),
    element("div", "sinks", ...(table.sinks.length ? table.sinks.map(drawJob) : [absent("sink")])),
    ...jobsOf(table).flatMap(drawNotes));
}

function matches(table, words) {
  const text = [table.topic, ...jobsOf(table).flatMap((job) => [nameOf(job), job.phase])].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

// drawList leaves a row alone while it has selected text, so that an error can be copied.
function drawList(force) {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const shown = state.tables.filter((table) => matches(table, words))
    .sort((a, b) => urgency.indexOf(toneOf(a)) - urgency.indexOf(toneOf(b)));
  const selection = getSelection(), list = byId("tables"), before = rows;
  const focused = [...before].find(([, row]) => row.contains(document.activeElement))?.[0];
  rows = new Map(shown.map((table) => {
    const old = before.get(table.id);
    return [table.id, !force && old && !selection.isCollapsed && selection.containsNode(old, true) ? old : drawTable(table)];
  }));
  for (const [id, old] of before) if (rows.get(id) !== old) old.remove();
  [...rows.values()].forEach((row, i) => row === list.children[i] || list.insertBefore(row, list.children[i] ?? null));
  rows.get(focused)?.querySelector("button").focus({ preventScroll: true });

  const all = count(state.tables.length, "table");
  byId("count").textContent = shown.length === state.tables.length ? all : `${whole(shown.length)} of ${all}`;
  byId("empty").hidden = shown.length > 0;
  byId("empty").textContent = state.tables.length ? "No table matches the filter." : "No table has started yet.";
}

function draw(force) {
  if (!state) return;
  const counts = urgency.map((tone) => [tone, state.tables.filter((table) => toneOf(table) === tone).length]);
  byId("verdict").replaceChildren(...counts.filter(([, n]) => n).map(([tone, n]) => element("span", `pill ${tone}`, `${n} ${tones[tone]}`)));
  for (const scope of document.querySelectorAll(".scope")) {
    scope.textContent = state.tables.find((table) => table.id === chosen)?.topic ?? "all tables";
  }
  const logs = new Map(state.tables.map((table) => table.source?.log).filter(Boolean).map((log) => [log.stream, log]));
  byId("logs").replaceChildren(...[...logs.values()].map(drawLog));
  byId("logs").hidden = logs.size === 0;
  drawGraph(byId("rate"), state.graph, "Rate", brief);
  drawGraph(byId("lag"), state.graph, "Lag", duration, [60, 3600, 86400]);
  drawList(force);
}

function showProblem(text) {
  byId("problem").hidden = !text;
  byId("problem").textContent = text ?? "";
}

async function load(force) {
  const asked = chosen;
  let fresh;
  try {
    const response = await fetch(`state.json?table=${encodeURIComponent(asked)}`, { signal: AbortSignal.timeout(15_000) });
    fresh = await response.json();
  } catch {
    showProblem("Ladle does not answer. This is the last that it said.");
  }
  document.body.classList.toggle("stale", !fresh);
  if (!fresh || asked !== chosen) return;
  state = { ...fresh, tables: fresh.tables ?? [], graph: fresh.graph ?? [] };
  showProblem(state.problem && `Lag and other processes' jobs may be out of date: ${state.problem}`);
  draw(force);
}

function choose(id) {
  chosen = id === chosen ? "" : id;
  if (chosen) scrollTo({ top: 0, behavior: "smooth" });
  load(true);
}

async function follow() {
  try {
    if (!document.hidden || !state) await load();
  } finally {
    setTimeout(follow, 2000);
  }
}

byId("filter").oninput = () => draw(true);
addEventListener("resize", () => draw());
follow();
