
// The sections of the page.

const ACTIVITIES = [
  ["running_ns", "running"], ["waiting_ns", "waiting for a CPU"],
  ["blocked_ns", "blocked"], ["throttled_ns", "throttled"],
];
const SPAN_TITLES = {pause: "Pauses", concurrent: "Concurrent work", stall: "Stalls"};

// What the URL holds: the place of a view, a stretch of time, and the start of the chosen pause.
let state = {};

function stateOfUrl() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const number = key => /^-?\d{1,18}$/.test(fields.get(key)) ? Number(fields.get(key)) : null;
  const [view, from, to] = ["process", "from", "to"].map(number);
  return {
    view: view in data.views ? view : 0, pause: number("pause"),
    zoom: from !== null && to !== null && to > from ? [from, to] : null,
  };
}

function urlOf(change) {
  const {view, zoom, pause} = {...state, ...change};
  return `#${joined([
    `process=${view}`, zoom && `from=${zoom[0]}&to=${zoom[1]}`, pause !== null && `pause=${pause}`,
  ], "&")}`;
}

function go(change) {
  if (urlOf(change) !== urlOf({}))
    history.pushState(null, "", urlOf(change));
  show();
}

function choosePause(span) {
  go({pause: span.x, zoom: zoomAround(span.x + span.y / 2, 3 * span.y)});
}

function link(action, ...children) {
  const button = html("button", {class: "link", type: "button"}, ...children);
  button.onclick = action;
  return button;
}

function warnings(view) {
  return [
    ...(view.pid === undefined ? data.killed : view.oom_killed ? [view.title] : [])
      .map(title => `${title} was killed for memory by the kernel.`),
    view.unreliable,
    view.open_pause &&
      `These figures lack a pause of ${duration(view.open_pause.duration_ns)}, which did not end.`,
    ...data.recordings.map(source => source.caveat),
    data.lost > 0 && `${count(data.lost)} events were lost, and are missing from the time charts.`,
    view.unmatched > 0 && !view.unreliable &&
      `${count(view.unmatched)} unmatched begins or ends were left out.`,
    view.too_deep > 0 && `${count(view.too_deep)} spans were nested too deep to show.`,
    view.unobserved_ns > 0 &&
      `${duration(view.unobserved_ns)} went unobserved before gcbpf could attach.`,
  ].filter(Boolean).map(text => html("p", {class: "warning"}, text));
}

function tiles(id, items) {
  const shown = items.filter(Boolean);
  return shown.length > 0 && html("div", {class: "tiles", id}, shown.map(([what, value, note]) =>
    html("div", {class: "tile"}, html("span", {}, what), html("b", {}, value),
      html("span", {}, note))));
}

function gcCpuShare({gc_cpu_ns, process_cpu_ns}) {
  return gc_cpu_ns !== undefined && process_cpu_ns > 0 &&
    percent(Math.min(1, gc_cpu_ns / process_cpu_ns));
}

function waitTile({wait, stalled_ns}) {
  const odds = [["100", wait.p99_ns], ["1,000", wait.p999_ns], ["10", wait.p90_ns]];
  const [first, ...others] = odds.filter(([, ns]) => ns > 0);
  return first && [`1 request in ${first[0]} waits`, duration(first[1]), joined([
    `or more${stalled_ns > 0 ? " for a pause" : ""}`,
    ...others.reverse().map(([among, ns]) => `1 in ${among}: ${duration(ns)}`),
  ])];
}

// The words are those of output/headline.c, and the costliest comes first, as there.
function costTiles({cost, pauses, burden}) {
  const burdens = cost && [
    pauses && ["paused", percent(cost.paused_share),
      `of wall time: ${duration(pauses.sum_ns)} in ${plural(pauses.count, "pause")}`],
    cost.stalled_ns > 0 && ["stalled", duration(cost.stalled_ns), "(wall, summed over threads)"],
    cost.gc_cpu_ns > 0 && ["GC CPU", duration(cost.gc_cpu_ns),
      gcCpuShare(cost) && `${gcCpuShare(cost)} of the process's ${duration(cost.process_cpu_ns)}`],
  ];
  return cost &&
    tiles("cost", [...burdens.splice(burden, 1), ...burdens, pauses && waitTile(cost)]);
}

function liveAmount(live, amount) {
  return live.is_objects ? `${rough(amount)} objects` : bytes(amount);
}

function liveSize(live) {
  return (live.is_floor ? "≤ " : "") + liveAmount(live, live.amount);
}

function liveTrend(live) {
  const growth = live.growth_per_second, pace = `${liveAmount(live, Math.abs(growth))}/s`;
  const trend = growth === 0 ? "steady" : `${growth > 0 ? "growing" : "shrinking"} ${pace}`;
  return live.trend.length > 0 && `${trend} over ${duration(live.seen_ns)}`;
}

function memoryTiles(view) {
  const heap = view.heap || {};
  const rate = (key, what) => key in view &&
    [what, `${bytes(view[key])}/s`, view.pid === undefined && "by each process"];
  return tiles("memory", [
    view.live_heap && ["live heap", liveSize(view.live_heap), liveTrend(view.live_heap)],
    heap.limit && ["heap limit", bytes(heap.limit), heap.limit_setting],
    view.rss &&
      ["RSS", bytes(view.rss), view.memory_limit && `of ${bytes(view.memory_limit)} (cgroup)`],
    rate("allocated_bytes_per_second", "allocated"),
    rate("reclaimed_bytes_per_second", "reclaimed"),
  ]);
}

function neverCollected(view) {
  const hasWork = view.spans.length > 0 || view.cycles > 0;
  return !hasWork && "observed_ns" in view && html("p", {class: "card verdict", id: "quiet"},
    `${view.pid === undefined ? "No process collected" : `${view.title} did not collect`} in the ` +
    `${duration(view.pid === undefined ? data.elapsed_ns : view.observed_ns)} that ` +
    `${view.pid === undefined ? "were recorded" : "it was observed for"}.`);
}

// What stands between backquotes is a setting.
function findings(view) {
  const advice = text => text.split("`").map((part, i) => i % 2 ? html("code", {}, part) : part);
  if (view.verdict !== "findings")
    return view.verdict_text &&
    html("p", {class: "card verdict", id: "findings"}, view.verdict_text);
  return html("section", {class: "card", id: "findings"}, view.findings.map(finding =>
    html("div", {class: "finding"}, html("p", {}, finding.summary),
      html("p", {}, html("b", {}, advice(finding.advice))))));
}

function activitySplit(explain, length = 1) {
  const whole = sumOf(ACTIVITIES, ([key]) => explain[key]) || 1;
  return split(ACTIVITIES.map(([key], i) => [length * explain[key] / whole, i])
    .filter(([fraction]) => fraction > 0));
}

function activityLegend() {
  return legend(ACTIVITIES.map(([, name], i) => [name, i]));
}

function explanation(view) {
  return view.explain && card("why", "Where the pause time went", view.why,
    activitySplit(view.explain), activityLegend());
}

function chosenPause(view) {
  const all = [view, ...members].flatMap(spansOf).filter(span => span.x === state.pause &&
    (view.pid === undefined || span.member === view));
  const span = leastOf(all, one => state.zoom
    ? Math.abs(3 * one.y - (state.zoom[1] - state.zoom[0])) : 0);
  if (!span)
    return [];
  // A concurrent collector tells the heap's sizes for the whole cycle, and not for its pauses.
  const cycle = span.member && span.member.collections && !span.isStall &&
    collectionsOf(span.member, view).find(one => one.x < span.to && one.to > span.x);
  const heap = span.after >= 0 ? heapChange(span) : cycle && `${heapChange(cycle)} over its cycle`;
  const depth = phase => phase.path.split(" > ").length - 1;
  const rest = span.y - sumOf(span.phases.filter(phase => depth(phase) === 1), phase => phase.ns);
  const row = (name, ns, indent, index) => [
    html("span", {class: "name", style: `padding-left: ${indent}em`}, name),
    split([[ns / Math.max(span.y, 1), index]]), duration(ns), percent(ns / Math.max(span.y, 1)),
  ];
  return [
    html("h2", {}, `${duration(span.y)} ${spanTitle(span)}`),
    html("p", {class: "faint"}, joined([clock(span.x), span.owner, heap && `heap ${heap}`])),
    span.phases.length === 0 ? html("p", {class: "faint"}, "No recorded phase took 1% of it.")
      : table(["phase", "", "time", "share"], [
        ...span.phases.map(phase =>
          row(phase.path.split(" > ").pop(), phase.ns, depth(phase) - 1, 0)),
        ...rest > 0 ? [row("the rest", rest, 0, COLOURS)] : [],
      ]),
  ];
}

function overTime(view) {
  const spans = spansOf(view), heap = heapOverTime(view);
  const unzoom = link(() => go({zoom: null, pause: null}), "Show all");
  const chosen = html("div", {id: "chosen", "aria-live": "polite"});
  unzoom.classList.add("unzoom");
  charts.push(() => {
    unzoom.hidden = !state.zoom;
    chosen.replaceChildren(...chosenPause(view));
  });
  if (spans.length === 0)
    return heap.length > 0 && html("section", {class: "card"}, heap, unzoom);
  return card("time", `Pauses ${spans.some(span => span.isStall) ? "and stalls " : ""}over time`, [
    "A bar is as wide as it lasted. ",
    spans.some(span => span.weight > 1) &&
      "Where they crowd, it is the longest of several; a rare one keeps its own. ",
    html("span", {class: "controls"}, `Choose one, or drag to zoom. ${KEYS} `, unzoom),
  ], pausesOverTime(view), chosen, utilisationOverTime(view), heap);
}

function distributions(view) {
  const [counts, times] = histograms(view.pauses);
  const quantiles = ["p50", "p99", "max"]
    .map(key => `${key} ${duration(view.pauses[`${key}_ns`])}`);
  const cards = [
    card("histogram", "Pauses by length", "How many had each length.", counts),
    card("times", "Time by length", "How much time those took in all.", times),
    card("percentiles", "Percentiles of pauses", joined(quantiles), percentiles(view.pauses)),
    view.mmu && view.mmu.length > 0 && card("mmu", "Minimum mutator utilisation",
      "The worst window of each length.", minimumUtilisation(view.mmu)),
  ].filter(Boolean);
  cards.forEach(node => node.classList.add("half"));
  return cards;
}

function longestPause(pause, view) {
  const length = pause.duration_ns / Math.max(view.pauses.max_ns, 1), explain = pause.explain;
  const facts = [
    clock(pause.start_ns), view.pid === undefined && ownerOf(pause.owner).owner,
    pause.thread && `thread ${pause.thread}`,
    heapChange({before: pause.heap_before, after: pause.heap_after}),
    pause.time_to_safepoint_ns && `${duration(pause.time_to_safepoint_ns)} to reach a safepoint`,
  ];
  const node = html("div", {class: "pause"},
    view.dots ? link(null, duration(pause.duration_ns)) : duration(pause.duration_ns),
    html("div", {},
      html("p", {}, html("b", {}, pause.name), pause.cause && ` (${pause.cause})`,
        html("span", {class: "faint"}, ` · ${joined(facts)}`)),
      explain ? activitySplit(explain, length) : split([[length, COLOURS]]),
      pause.why && html("p", {}, pause.why),
      explain && explain.stack &&
        html("p", {class: "stack faint"}, explain.stack.slice(0, 8).join(" < "))));
  node.onclick = () => {
    if (!view.dots || String(getSelection()))
      return;
    choosePause({x: pause.start_ns, y: pause.duration_ns});
    document.querySelector("#time .chart").focus({preventScroll: true});
    document.getElementById("time").scrollIntoView();
  };
  return node;
}

function longestPauses(view) {
  return card("longest", "Longest pauses",
    view.explain ? activityLegend() : "Record with --explain to see why each was long.",
    view.longest.map(pause => longestPause(pause, view)));
}

function phaseTree(view) {
  const tables = Object.entries(SPAN_TITLES).map(([type, title]) => {
    const spans = view.spans.filter(span => span.type === type);
    const most = Math.max(1, ...spans.map(span => span.sum_ns));
    return spans.length > 0 && [[html("b", {}, title), ...Array(7).fill("")], ...spans.map(span => [
      html("span", {
        class: "name", style: `padding-left: ${span.path.length}em`, title: span.path.join(" > "),
      }, span.path[span.path.length - 1]),
      split([[span.self_ns / most, 0], [(span.sum_ns - span.self_ns) / most, 0, 0.3]]),
      count(span.count),
      ...["sum_ns", "self_ns", "p50_ns", "p99_ns", "max_ns"].map(key => duration(span[key])),
    ])];
  }).filter(Boolean);
  return tables.length > 0 && card("phases", "Phases",
    "The solid part of a bar is the span's own time, and the rest is in its phases.",
    table(["", "", "count", "total", "self", "p50", "p99", "max"], tables.flat()));
}

// The cells are those of the text report.
function textTable(id, title, [headings, ...rows] = []) {
  return rows.length > 0 &&
    card(id, title, headings[0], table(["", ...headings.slice(1)], rows));
}

const COLUMNS = [
  ["paused", ({cost, pauses}) => pauses && percent(cost.paused_share)],
  ["stalled", ({cost}) => cost.stalled_ns > 0 && duration(cost.stalled_ns)],
  ["GC CPU", ({cost}) => gcCpuShare(cost)],
  ["wait p99", ({cost, pauses}) => pauses && cost.wait.p99_ns > 0 && duration(cost.wait.p99_ns)],
  ["longest", ({pauses}) => pauses && pauses.count > 0 && duration(pauses.max_ns)],
  ["live heap", ({live_heap: live}) => live && liveSize(live)],
  ["RSS", ({rss}) => rss && bytes(rss)],
];

function costTable(id, title, rows, total, nameOf) {
  const columns = COLUMNS.filter(([, cell]) => rows.some(cell));
  return card(id, title, rows.length < total
    ? `The ${rows.length} of ${count(total)} that collection costs most.` : "Costliest first.",
  table(["", ...columns.map(([name]) => name)],
    rows.map(row => [nameOf(row), ...columns.map(([, cell]) => cell(row) || "–")])));
}

function memberLink(member) {
  return link(() => {
    go({view: data.views.indexOf(member), pause: null});
    document.getElementById("title").focus();
  }, member.title);
}

function processes() {
  const hasWorst = data.services.some(service => service.worst);
  return [
    data.service_count > 1 && data.service_count < data.processes &&
      costTable("services", "Services", data.services, data.service_count, service => [
        service.title, html("span", {class: "faint"}, service.processes > 1 && joined([
          ` ${count(service.processes)} processes`,
          service.worst && `worst ${ownerOf(service.worst).owner}`,
        ], ", ")),
      ]),
    costTable("processes", "Processes", members, data.processes, member => [
      memberLink(member), hasWorst && member === members[0] && html("mark", {}, "worst"),
      member.oom_killed && html("mark", {}, "killed for memory"),
      html("span", {class: "faint"}, " ", joined([member.description, member.collector], ", ")),
    ]),
  ];
}

function sections(view) {
  const hasPauses = view.pauses && view.pauses.count > 0, quiet = neverCollected(view);
  return [
    quiet || costTiles(view), warnings(view), !quiet && findings(view),
    view.pid === undefined && processes(),
    memoryTiles(view), overTime(view),
    hasPauses && [longestPauses(view), explanation(view), ...distributions(view)],
    stacks(view), phaseTree(view), textTable("types", "Types", view.types),
    textTable("chunks", "Allocations and chunks", view.chunks),
  ].flat().filter(Boolean);
}

function showView(view = {title: "No runtime was traced", spans: [], pid: 0}) {
  const hosts = [...new Set(data.recordings.map(source => source.host))];
  document.getElementById("title").textContent = view.title.replace(/^all /, "All ");
  document.title = `${view.title} · GC report`;
  document.getElementById("subtitle").textContent = joined([
    joined([view.description, view.collector], ", "),
    !view.host && (hosts.length > 1 ? plural(hosts.length, "host") : hosts[0]),
    data.start_unix_ns && dateAndTime(data.start_unix_ns), duration(data.elapsed_ns),
  ]);
  charts.length = 0;
  document.getElementById("main").replaceChildren(...sections(view));
}

// A zoom leaves the elements in place, and with them the keyboard's focus.
function show() {
  const last = state.view;
  state = stateOfUrl();
  document.getElementById("process").value = state.view;
  if (state.view !== last)
    showView(data.views[state.view]);
  drawCharts();
}

function start() {
  const chooser = document.getElementById("process"), root = document.documentElement;
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => root.classList.toggle("dark", darkness.matches);
  let width = 0;

  followSystem();
  darkness.onchange = followSystem;
  document.getElementById("theme").onclick = () => root.classList.toggle("dark");
  chooser.append(...data.views.map((view, i) => html("option", {value: i}, view.title)));
  chooser.hidden = data.views.length < 2;
  chooser.onchange = () => go({view: Number(chooser.value), pause: null});
  document.getElementById("footer").textContent = `Made by gcbpf ${data.version} from ` +
    `${data.recordings.slice(0, 20).map(source => source.file).join(", ")}` +
    `${data.recordings.length > 20 ? " and more" : ""}. Percentiles are within 1.1%.`;
  show();
  addEventListener("popstate", show);
  matchMedia("print").addListener(drawCharts);
  new ResizeObserver(() => {
    if (width !== root.clientWidth)
      drawCharts();
    width = root.clientWidth;
  }).observe(root);
}

start();
