
// The charts over time. Each takes a view: one process, or all of them together.

const members = data.views.filter(view => view.pid !== undefined);

// A title, and on a second line the process's place among the members, if it has one.
function ownerOf(text = "") {
  const [title, place] = text.split("\n");
  return {owner: title || "a process that has exited", member: members[place]};
}

function heapChange({before, after}) {
  return after >= 0 && `${before >= 0 ? `${bytes(before)} →` : "left"} ${bytes(after)}`;
}

// Its pauses and stalls, from the numbers of page_put_dots().
function spansOf(view) {
  let start = 0;
  view.drawn = view.drawn || (view.dots || []).map(dot => {
    const [gap, y, weight, label, before = -1, after = -1, ...phases] = dot;
    const [type, name, cause, ...owner] = data.strings[label].split("\n");
    start += gap;
    return {
      x: start, to: start + y, y, weight, isStall: type === "stall", name, cause, before, after,
      ...ownerOf(owner.join("\n")),
      phases: phases.flatMap((item, i) =>
        i % 2 ? [{path: data.strings[phases[i - 1]], ns: item}] : []),
    };
  });
  return view.drawn;
}

function spanTitle(span) {
  return joined([span.isStall && "stall:", span.name, span.cause && `(${span.cause})`], " ");
}

function pausesOverTime(view) {
  const points = spansOf(view), totals = new Map(), isMerged = view.pid === undefined;
  const kindOf = span => span.isStall ? `stall: ${span.name}` : span.name;
  for (const span of points)
    totals.set(kindOf(span), (totals.get(kindOf(span)) || 0) + span.y * span.weight);
  const kinds = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const indexes = new Map(points.map(span => {
    const index = isMerged ? members.indexOf(span.member) : kinds.indexOf(kindOf(span));
    return [span, index < 0 ? COLOURS - 1 : Math.min(index, COLOURS - 1)];
  }));
  const names = [...new Set(indexes.values())].sort().map(i =>
    [i === COLOURS - 1 ? "others" : isMerged ? members[i].title : kinds[i], i]);
  const yAxis = lengthAxis(leastOf(points, span => span.y).y, leastOf(points, span => -span.y).y);

  // A bar has a solid top, which still shows where many bars overlap. A stall's top is hollow.
  const marks = (x, y) => names.flatMap(([, index]) => [false, true].flatMap(isStall => {
    const [low, high] = visibleTime(), style = colour(index);
    const bars = points.filter(span => indexes.get(span) === index && span.isStall === isStall &&
      span.x <= high && span.to >= low);
    const boxes = (least, bottom) => bars.map(span => {
      const spare = Math.max(0, least - (x(span.to) - x(span.x))) / 2;
      return `M${(x(span.x) - spare).toFixed(1)} ${y(span.y).toFixed(1)}` +
        `H${(x(span.to) + spare).toFixed(1)}${bottom}H${(x(span.x) - spare).toFixed(1)}Z`;
    }).join("");
    return bars.length ? [
      svg("path", {
        class: `span ${isStall ? "stall" : ""}`, d: boxes(1, `V${y(yAxis.low)}`),
        style: `${style}; opacity: ${(bars.length > 300 ? 0.2 : 0.5) * (isStall ? 0.4 : 1)}`,
      }),
      svg("path", {class: `top ${isStall ? "stall" : ""}`, style, d: boxes(3, "v3")}),
    ] : [];
  }));
  return [
    legend([...names, points.some(span => span.isStall) && ["stalls are hollow", 6, "hollow"]]),
    chart("pauses over time", 280, () => ({
      series: [{points}], hasBars: true, yAxis, marks, choose: choosePause,
      describe: span => joined([
        `${duration(span.y)}  ${spanTitle(span)}`, clock(span.x), heapChange(span),
        isMerged && span.owner,
        span.weight > 1 && `the longest of ${count(span.weight)} like it nearby`,
      ], "\n"),
    })),
  ];
}

// Those that are drawn as lines, each in the colour of its place.
function linesOf(view) {
  return (view.pid === undefined ? members.slice(0, COLOURS - 1) : [view])
    .map((one, index) => ({view: one, index})).filter(line => line.view.bins);
}

function overlap(span, from, to) {
  return Math.max(0, Math.min(span.to, to) - Math.max(span.x, from));
}

// The stretches in which it is known to have been paused, and for each bin, the share of the
// rest of its time that went to pauses that were thinned out.
function pausedTime(view, shown) {
  const known = [], starts = new Map([...spansOf(view), ...spansOf(shown)]
    .filter(span => !span.isStall && span.member === view).map(span => [span.x, span]));
  const pauses = [...starts.values()].sort((a, b) => a.x - b.x);
  for (const {x, to} of pauses) {
    const last = known[known.length - 1];
    if (last && x <= last.to)
      last.to = Math.max(last.to, to);
    else
      known.push({x, to});
  }
  const bins = view.bins.map((paused, i) => {
    const x = view.bins_from_ns + i * view.bin_ns, to = x + view.bin_ns;
    const own = known.filter(span => span.to > x && span.x < to);
    const rest = Math.max(0, paused - sumOf(pauses, span => overlap(span, x, to)));
    const free = view.bin_ns - sumOf(own, span => overlap(span, x, to));
    return {x, to, known: own, share: Math.min(1, rest / Math.max(free, 1))};
  });
  return {known, bins};
}

// Even steps, which are cut at each pause that is wide enough to point at.
function utilisationSteps({known, bins}, pixelNs) {
  const [low, high] = visibleTime(), step = 10 * pixelNs;
  const from = Math.max(low, bins[0].x), until = Math.min(high, bins[bins.length - 1].to);
  const wide = known.filter(span => overlap(span, from, until) >= 1.5 * pixelNs);
  const edges = [
    from, until, ...wide.flatMap(span => [span.x, span.to]),
    ...multiples(step, from, until)
      .filter(x => !wide.some(span => x > span.x - step / 2 && x < span.to + step / 2)),
  ].filter(x => x >= from && x <= until).sort((a, b) => a - b);
  return edges.slice(1).map((to, i) => ({x: edges[i], to})).filter(({x, to}) => to > x)
    .map(({x, to}) => {
      const paused = sumOf(bins.filter(bin => bin.to > x && bin.x < to), bin => {
        const [start, end] = [Math.max(x, bin.x), Math.min(to, bin.to)];
        const sure = sumOf(bin.known, span => overlap(span, start, end));
        return sure + bin.share * (end - start - sure);
      });
      return {x, to, y: Math.max(0, 1 - paused / (to - x))};
    });
}

function utilisationOverTime(shown) {
  const lines = linesOf(shown).filter(({view}) => view.bins.some(paused => paused > 0))
    .map(line => ({...line, paused: pausedTime(line.view, shown)}));
  return lines.length === 0 ? [] : [
    ...heading("Mutator utilisation", "The share of each step that was not spent in a pause."),
    chart("utilisation over time", 140, pixelNs => {
      const series = lines.map(({view, index, paused}) => {
        const points = utilisationSteps(paused, pixelNs).map(step => ({...step, view}));
        return {index, points, lines: [points.flatMap(step => [step, {x: step.to, y: step.y}])]};
      });
      const least = Math.min(...series.flatMap(one => one.points.map(step => step.y)));
      return {
        series, yAxis: linearAxis([0.99, 0.9, 0.8, 0.5, 0].find(low => low <= least), 1, percent),
        marks: (x, y) => series.flatMap(one =>
          lineMarks(one.lines[0], x, y, one.index, lines.length > 1 ? undefined : 1)),
        describe: step => `${utilisation(step.y)}\nof ${duration(step.to - step.x)} from ` +
          `${clock(step.x)}\n${step.view.title}`,
      };
    }),
  ];
}

// Collections that happened, each once: a runtime may tell of one as a pause and as a cycle.
function collectionsOf(view, shown) {
  const all = [
    ...[...spansOf(view), ...spansOf(shown)].filter(one => one.member === view && one.after >= 0),
    ...view.collections.map(([x, length, before, after]) => ({x, to: x + length, before, after})),
  ].sort((a, b) => a.x - b.x);
  return all.filter((one, i) => !(i && all[i - 1].to > one.x && all[i - 1].after === one.after))
    .map(one => ({...one, y: Math.max(one.before, one.after), view}));
}

// A sawtooth; or, where its teeth would be too close to tell apart, the two edges of their range.
function heapLines(collections, pixelNs) {
  const [low, high] = visibleTime(), width = 8 * pixelNs, groups = new Map();
  const corners = collections.flatMap(one => [{x: one.x, y: one.before}, {x: one.to, y: one.after}])
    .filter(corner => corner.y >= 0).sort((a, b) => a.x - b.x);
  const visible = collections.filter(one => one.to >= low && one.x <= high);
  if (visible.length < 8 ||
    visible[visible.length - 1].x - visible[0].x > visible.length * width / 2)
    return [corners];
  for (const one of visible)
    groups.set(Math.floor(one.x / width), [...groups.get(Math.floor(one.x / width)) || [], one]);
  return [
    [...groups.values()].map(some => leastOf(some, one => -one.y)),
    [...groups.values()].map(some => leastOf(some, one => one.after))
      .map(one => ({x: one.to, y: one.after})),
  ];
}

function liveBytes({live_heap: live}) {
  return live && !live.is_objects ? live : {points: [], trend: []};
}

function heapMarks({view, index, lines}, x, y) {
  const points = pairs => pairs.map(([at, amount]) => ({x: at, y: amount})), style = colour(index);
  const {limit = 0} = view.heap || {}, live = points(liveBytes(view).points);
  return [
    lines.length > 1 && svg("path", {
      class: "area", style, d: `${pathOf([...lines[0], ...[...lines[1]].reverse()], x, y)}Z`,
    }),
    ...lines.flatMap(line => lineMarks(line, x, y, index)),
    limit > 0 && svg("path", {class: "limit", d: `M0 ${y(limit)}H10000`}),
    svg("path", {class: "trend", d: pathOf(points(liveBytes(view).trend), x, y)}),
    svg("path", {class: "live", d: live.map(one => `${pathOf([one], x, y)}h0`).join("")}),
  ].filter(Boolean);
}

function heapOverTime(shown) {
  const lines = linesOf(shown).map(line => ({...line, points: collectionsOf(line.view, shown)}))
    .filter(line => line.points.length > 0);
  const most = Math.max(4, ...lines.map(line => leastOf(line.points, one => -one.y).y));
  const limits = lines.map(({view}) => view.heap && view.heap.limit).filter(Boolean);
  // A limit far above the heap would flatten it.
  const near = limits.filter(limit => limit <= 8 * most), top = 1.08 * Math.max(most, ...near);
  return lines.length === 0 ? [] : [
    ...heading("Heap", "In use before and after collections; where they crowd, the extremes."),
    legend([
      lines.some(({view}) => liveBytes(view).points.length) && ["live heap", 6, "live"],
      lines.some(({view}) => liveBytes(view).trend.length) && ["its trend", 6, "trend"],
      ...[...new Set(limits)].map(limit =>
        [`limit ${bytes(limit)}${limit > top ? ", far above" : ""}`, 6, "limit"]),
    ]),
    chart("heap over time", 190, pixelNs => {
      const series = lines.map(line => ({...line, lines: heapLines(line.points, pixelNs)}));
      return {
        series, yAxis: linearAxis(0, top, bytes, least => 2 ** Math.ceil(Math.log2(least))),
        marks: (x, y) => series.flatMap(one => heapMarks(one, x, y)),
        describe: one => `${heapChange(one)}\n${clock(one.x)}\n${one.view.title}`,
      };
    }),
  ];
}
