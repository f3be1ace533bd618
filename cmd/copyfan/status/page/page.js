// Names come from clients, so they only ever become text nodes. The content
// security policy makes the browser refuse any string that is offered as markup.

const refreshMs = 2000;
const shownTables = 3;

const byId = (id) => document.getElementById(id);
const whole = new Intl.NumberFormat("en").format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

const small = (text) => text && element("small", "", text);

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function progress(load) {
  return Object.entries(load.targets).map(([name, p]) => {
    const batches = p.total ? ` · ${whole(p.done)} of ${whole(p.total)} batches` : "";
    const inFlight = p.in_flight ? ` · ${p.in_flight} in flight` : "";
    const text = p.rows || batches || inFlight ? `${whole(p.rows)} rows${batches}${inFlight}` : "nothing written yet";
    const bar = Object.assign(element("progress", load.state), { max: load.rows || 1, value: p.rows, ariaLabel: name });
    return element("div", "target", element("div", "", element("b", "", name), small(text)), bar);
  }).concat(small(load.error), small(load.note));
}

function cause(load) {
  const left = load.state === "failed" ? "The tables are as they were." : `Rows stay: ${load.landed?.join("; ") ?? "not known which"}`;
  return [load.error, small(left), small(load.note)];
}

const destinations = (load) => [Object.keys(load.targets).join(", "), small(load.note)];

function row(load, details, replica) {
  const tables = load.tables ?? [];
  const more = tables.length > shownTables ? ` and ${tables.length - shownTables} more` : "";
  const where = load.replica === replica ? "" : ` on ${load.replica}`;
  const started = new Date(load.started).toLocaleString("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  const [state, remark] = load.state.split(" ");
  return element("tr", "",
    element("td", "", element("b", "", tables.slice(0, shownTables).join(", ")), more,
      element("span", "quiet", ` by ${load.user}${where}`), element("small", "id", load.id)),
    element("td", "", element("span", `badge ${state}`, state), small(remark)),
    element("td", "number", whole(load.rows), small(size(load.bytes))),
    element("td", "number", duration(load.seconds), small(started)),
    element("td", "", ...details(load)));
}

function fill(id, report, details, whenEmpty) {
  const body = byId(id);
  const selection = getSelection();
  if (!selection.isCollapsed && body.contains(selection.anchorNode)) return; // someone is copying an ID
  const rows = (report[id] ?? []).map((load) => row(load, details, report.replica));
  const none = element("tr", "", Object.assign(element("td", "quiet", whenEmpty), { colSpan: 5 }));
  body.replaceChildren(...(rows.length ? rows : [none]));
}

function follower(f) {
  const stopped = f.state === "stopped";
  return element("tr", "",
    element("td", "", element("b", "", f.database), element("small", "id", f.slot)),
    element("td", "", element("span", `badge ${stopped ? "failed" : "done"}`, f.state)),
    element("td", "number", size(f.bytes)),
    element("td", "number", duration(f.seconds)),
    element("td", "", stopped && "Its slot fills the source's disk until it is followed again or dropped."));
}

function chart(rates) {
  const peak = Math.max(10, ...rates.flatMap((r) => [r.received, r.written]));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / unit) * unit;
  const seconds = Math.max(60, Math.ceil(rates.length / 60) * 60);
  const x = (i) => 100 - (100 * (rates.length - 1 - i)) / (seconds - 1);
  const line = (key) => rates.map((r, i) => `${x(i)},${100 - (100 * r[key]) / top}`).join(" ");
  byId("received").setAttribute("points", line("received"));
  byId("written").setAttribute("points", line("written"));
  byId("area").setAttribute("points", `${x(0)},100 ${line("written")} 100,100`);
  byId("top").textContent = compact(top);
  byId("middle").textContent = compact(top / 2);
  byId("span").textContent = `${seconds / 60} min ago`;
}

function show(report) {
  const rates = report.rates ?? [];
  const latest = rates.slice(-5);
  const figures = {
    replica: report.replica,
    count: whole(report.running?.length ?? 0),
    rate: compact(Math.round(latest.reduce((sum, r) => sum + r.written, 0) / (latest.length || 1))),
    connections: whole(report.connections),
    memory: size(report.memory),
    spool: size(report.spool) + (report.spool_quota ? ` of ${size(report.spool_quota)}` : ""),
  };
  for (const [id, text] of Object.entries(figures)) byId(id).textContent = text;
  chart(rates);
  byId("migrations").hidden = !report.followers;
  byId("followers").replaceChildren(...(report.followers ?? []).map(follower));
  fill("running", report, progress, "Nothing is loading.");
  fill("failures", report, cause, "No recent load has failed.");
  fill("done", report, destinations, "No recent load has finished.");
}

function showHealth(problem, stale) {
  Object.assign(byId("health"), { textContent: problem ?? "Ready", className: `badge ${problem ? "failed" : "done"}` });
  document.querySelector("main").classList.toggle("stale", stale);
}

async function refresh() {
  try {
    // fetch refuses a URL that holds a login, as the page's own may.
    const url = new URL("status.json", location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
    const report = await response.json();
    show(report);
    showHealth(report.problem, false);
  } catch {
    showHealth("No answer from the server", true);
  }
  setTimeout(refresh, refreshMs);
}

refresh();
