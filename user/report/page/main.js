
// The sections of the page.

const ACTIVITIES = [
  ["running_ns", "running"], ["waiting_ns", "waiting for a CPU"],
  ["blocked_ns", "blocked"], ["throttled_ns", "throttled"],
];
const SPAN_TITLES = {pause: "Pauses", concurrent: "Concurrent work", stall: "Stalls"};

function warnings(view) {
  return [
    view.unreliable,
    ...data.recordings.map(source => source.caveat),
    data.lost > 0 && `${count(data.lost)} events were lost, and are missing from the time charts.`,
    view.unmatched > 0 && !view.unreliable &&
      `${count(view.unmatched)} unmatched begins or ends were left out.`,
    view.too_deep > 0 && `${count(view.too_deep)} spans were nested too deep to show.`,
    view.unobserved_ns > 0 &&
      `${duration(view.unobserved_ns)} went unobserved before gcbpf could attach.`,
  ].filter(Boolean).map(text => html("p", {class: "warning"}, text));
}

function pauseShare(view) {
  return percent(view.pauses.sum_ns / Math.max(view.observed_ns, 1));
}

function tiles(view) {
  const pauses = view.pauses, some = pauses && pauses.count > 0;
  const rate = (key, what) => key in view &&
    [`${bytes(view[key])}/s`, view.pid === undefined ? `${what} per process` : what];
  return html("div", {class: "tiles"}, [
    pauses && [count(pauses.count), pauses.count === 1 ? "pause" : "pauses"],
    some && [pauseShare(view), `paused (${duration(pauses.sum_ns)})`],
    some && [duration(pauses.p50_ns), "median pause"],
    some && [duration(pauses.p99_ns), "99th percentile"],
    some && [duration(pauses.max_ns), "longest pause"],
    rate("allocated_bytes_per_second", "allocated"),
    rate("reclaimed_bytes_per_second", "reclaimed"),
  ].filter(Boolean).map(([value, what]) =>
    html("div", {class: "tile"}, html("b", {}, value), html("span", {}, what))));
}

function activitySplit(explain, length = 1) {
  const whole = ACTIVITIES.reduce((sum, [key]) => sum + explain[key], 0) || 1;
  return split(ACTIVITIES.map(([key], i) => [length * explain[key] / whole, i])
    .filter(([fraction]) => fraction > 0));
}

function explanation(view) {
  return view.explain && card("why", "Where the pause time went", view.why,
    view.explain.verdict && html("p", {class: "verdict"}, view.explain.verdict),
    activitySplit(view.explain), legend(ACTIVITIES.map(([, name]) => name)));
}

function overTime(view) {
  const unzoom = html("button", {class: "link unzoom", type: "button"}, "Show all");
  const isThinned = groupsOf(4, view.dots).some(dot => dot[2] > 1);
  unzoom.onclick = () => setZoom(null);
  return view.dots && card("time", "Pauses over time", [
    isThinned ? "Where pauses crowd, a dot is the longest of several; a rare one keeps its own. "
      : "A dot for each pause. ",
    "Drag to zoom. ", unzoom,
  ], pausesOverTime(view), utilisationOverTime(view), heapOverTime(view));
}

function distributions(view) {
  const cards = [
    card("histogram", "Histogram", "How many pauses had each length.", histogram(view.pauses)),
    card("percentiles", "Percentiles", "The length that this share stayed within.",
      percentiles(view.pauses)),
    view.mmu && view.mmu.length > 0 && card("mmu", "Minimum mutator utilisation",
      "The worst window of each length.", minimumUtilisation(view.mmu)),
  ].filter(Boolean);
  cards.forEach(node => node.classList.add("third"));
  return cards;
}

function longestPause(pause, longest) {
  const length = pause.duration_ns / Math.max(longest, 1), explain = pause.explain;
  const facts = [
    clock(pause.start_unix_ns - data.start_unix_ns), pause.process,
    pause.thread && `thread ${pause.thread}`,
    "heap_before" in pause && "heap_after" in pause &&
      `${bytes(pause.heap_before)} → ${bytes(pause.heap_after)}`,
    pause.time_to_safepoint_ns && `${duration(pause.time_to_safepoint_ns)} to reach a safepoint`,
  ];
  return html("div", {class: "pause"}, html("b", {}, duration(pause.duration_ns)), html("div", {},
    html("p", {}, html("b", {}, pause.name), pause.cause && ` (${pause.cause})`,
      html("span", {class: "faint"}, ["", ...facts.filter(Boolean)].join(" · "))),
    explain ? activitySplit(explain, length) : split([[length, COLOURS]]),
    pause.why && html("p", {}, pause.why),
    explain && explain.stack &&
      html("p", {class: "stack faint"}, explain.stack.slice(0, 8).join(" < "))));
}

function longestPauses(view) {
  return card("longest", "Longest pauses",
    view.explain ? legend(ACTIVITIES.map(([, name]) => name))
      : "Record with --explain to see why each was long.",
    view.longest.map(pause => longestPause(pause, view.pauses.max_ns)));
}

function phaseTree(view) {
  const tables = Object.entries(SPAN_TITLES).map(([type, title]) => {
    const spans = view.spans.filter(span => span.type === type);
    const most = Math.max(1, ...spans.map(span => span.sum_ns));
    return spans.length > 0 && [[html("b", {}, title), ...Array(7).fill("")], ...spans.map(span => [
      html("span", {style: `padding-left: ${span.path.length}em`, title: span.path.join(" > ")},
        span.path[span.path.length - 1]),
      split([[span.self_ns / most, 0], [(span.sum_ns - span.self_ns) / most, 0, 0.3]]),
      count(span.count),
      ...["sum_ns", "self_ns", "p50_ns", "p99_ns", "max_ns"].map(key => duration(span[key])),
    ])];
  }).filter(Boolean);
  return tables.length > 0 && card("phases", "Phases",
    "The solid part of a bar is the span's own time, and the rest is in its phases.",
    table(["", "", "count", "total", "self", "p50", "p99", "max"], tables.flat()));
}

function topTypes(view) {
  const meaning = view.live === "absolute" ? "counted from the program's start"
    : "the change while recording";
  const types = Object.entries(view.types || {}).map(([name, {objects, arrays}]) => {
    const sum = key => objects[key] + arrays[key];
    return [name, ...["bytes", "count", "live_bytes", "live_count"].map(sum)];
  }).sort((a, b) => b[1] - a[1]);
  return types.length > 0 && card("types", "Top types", `By bytes allocated. Live is ${meaning}.`,
    table(["", "", "allocated", "objects", "live", "live objects"],
      types.map(([name, made, objects, live, liveObjects]) => [
        name, split([[made / Math.max(types[0][1], 1), 0]]),
        bytes(made), rough(objects), bytes(live), rough(liveObjects),
      ])));
}

function processes(view) {
  const note = members().length < data.processes
    ? `The ${members().length} of ${count(data.processes)} with the most pause time.`
    : "Those with the most pause time first.";
  return view.pid === undefined && card("processes", "Processes", note,
    table(["", "runtime", "observed", "pauses", "paused", "p50", "p99", "max"],
      members().map(member => {
        const link = html("button", {class: "link", type: "button"}, member.title);
        const pauses = member.pauses || {};
        link.onclick = () => {
          show(data.views.indexOf(member));
          scrollTo(0, 0);
        };
        return [
          link, member.description || "", duration(member.observed_ns),
          ...member.pauses ? [count(pauses.count), pauseShare(member)] : ["–", "–"],
          ...["p50_ns", "p99_ns", "max_ns"].map(key => key in pauses ? duration(pauses[key]) : "–"),
        ];
      })));
}

function sections(view) {
  const hasPauses = view.pauses && view.pauses.count > 0;
  const heap = hasPauses ? [] : heapOverTime(view);
  return [
    warnings(view), tiles(view),
    hasPauses ? [overTime(view), ...distributions(view), explanation(view), longestPauses(view)]
      : heap.length > 0 && html("section", {class: "card"}, heap),
    processes(view), phaseTree(view), topTypes(view),
  ].flat().filter(Boolean);
}

function show(index) {
  const view = data.views[index] || {title: "No runtime was traced", spans: [], pid: 0};
  const hosts = [...new Set(data.recordings.map(source => source.host))];
  const title = view.title[0].toUpperCase() + view.title.slice(1);
  document.getElementById("process").value = index;
  document.getElementById("title").textContent = view.pid === undefined ? title : view.title;
  document.title = `${view.title} · GC report`;
  document.getElementById("subtitle").textContent = [
    view.description, !view.host && (hosts.length > 1 ? plural(hosts.length, "host") : hosts[0]),
    data.start_unix_ns && dateAndTime(data.start_unix_ns), duration(data.elapsed_ns),
  ].filter(Boolean).join(" · ");
  charts.length = 0;
  document.getElementById("main").replaceChildren(...sections(view));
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
  chooser.onchange = () => show(Number(chooser.value));
  document.getElementById("footer").textContent = `Made by gcbpf ${data.version} from ` +
    `${data.recordings.slice(0, 20).map(source => source.file).join(", ")}` +
    `${data.recordings.length > 20 ? " and more" : ""}. Percentiles are within 1.1%.`;
  show(0);
  new ResizeObserver(() => {
    if (width !== root.clientWidth)
      drawCharts();
    width = root.clientWidth;
  }).observe(root);
}

start();
