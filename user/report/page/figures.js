
// The charts. Each takes a view: one process, or all of them together.

function pausesOverTime(view) {
  let start = 0;
  const points = groupsOf(4, view.dots).map(([gap, y, weight, label]) => {
    const lines = view.labels[label].split("\n");
    const owner = lines.length > 1 ? lines[0] : "";
    start += gap;
    // A pause can be longer than all that the flight recorder kept.
    return {x: Math.max(0, start), start, y, weight, owner, name: lines[lines.length - 1]};
  });
  const seriesOf = point => point.owner ? memberTitle(point.owner) : point.name;
  const totals = new Map();
  for (const point of points)
    totals.set(seriesOf(point), (totals.get(seriesOf(point)) || 0) + point.y * point.weight);
  const names = view.pid === undefined ? members().map(member => member.title)
    : [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const named = names.slice(0, COLOURS - 1);
  const series = Array.from({length: COLOURS}, () => []);
  for (const point of points)
    series[(named.indexOf(seriesOf(point)) + COLOURS) % COLOURS].push(point);

  return [
    legend(series[COLOURS - 1].length ? [...named, "others"] : named),
    chart("pauses over time", 280, {
      points, isScatter: true, yAxis: pauseAxis(view.pauses),
      marks: (x, y) => series.map((some, i) => svg("path", {
        class: "dots", style: colour(i), "stroke-width": points.length > 1500 ? 4 : 6,
        d: some.map(point => `${pathOf([point], x, y)}h0`).join(""),
      })),
      describe: point => [
        `${duration(point.y)}  ${point.name}`, clock(point.start), point.owner,
        point.weight > 1 && `the longest of ${count(point.weight)} like it nearby`,
      ].filter(Boolean).join("\n"),
    }),
  ];
}

function members() {
  return data.views.filter(view => view.pid !== undefined);
}

function memberTitle(owner) {
  const member = members().find(view => view.owner === owner);
  return member ? member.title : owner;
}

// Joins bins until they are at least `least` nanoseconds wide.
function binsOf(view, least = 0) {
  const size = Math.max(1, Math.ceil(least / view.bin_ns)), bins = groupsOf(3, view.bins);
  return Array.from({length: Math.ceil(bins.length / size)}, (_, i) => {
    const some = bins.slice(i * size, (i + 1) * size), width = some.length * view.bin_ns;
    return {
      x: view.bins_from_ns + i * size * view.bin_ns + width / 2, width, view,
      paused: some.reduce((sum, bin) => sum + bin[0], 0),
      low: Math.min(...some.map(bin => bin[1]).filter(size => size >= 0)),
      high: Math.max(...some.map(bin => bin[2])),
    };
  });
}

function linesOf(view) {
  const views = view.pid === undefined ? members().slice(0, COLOURS - 1) : [view];
  return views.map(one => one.bins ? one : null);
}

function utilisationOverTime(view) {
  // A window that holds less than a few pauses would only flicker.
  const width = Math.max(data.elapsed_ns / 150,
    Math.min(data.elapsed_ns / 30, 4 * view.observed_ns / view.pauses.count));
  const lines = linesOf(view).map(one => one ? binsOf(one, width)
    .map(bin => ({...bin, y: Math.max(0, 1 - bin.paused / bin.width)})) : []);
  const points = lines.flat(), least = Math.min(...points.map(point => point.y));
  const floor = [0.99, 0.9, 0.8, 0.5, 0].find(level => level <= least);
  return points.length ? [
    ...heading("Mutator utilisation",
      `The share of each ${duration(points[0].width)} that was not spent in a pause.`),
    chart("utilisation over time", 140, {
      points, yAxis: linearAxis(floor, 1, percent),
      marks: (x, y) => lines.flatMap((line, i) =>
        lineMarks(line, x, y, i, lines.length > 1 ? undefined : 1)),
      describe: point => `${percent(point.y)}\n${clock(point.x)}\n${point.view.title}`,
    }),
  ] : [];
}

function heapBins(view, least) {
  return view ? binsOf(view, least).filter(bin => bin.high >= 0) : [];
}

// A sawtooth; or, where its teeth would be too close to tell apart, a band over their range.
function heapMarks(view, x, y, index) {
  const bins = heapBins(view), pixelNs = 1e9 / (x(1e9) - x(0));
  const gapNs = bins.length > 1 ? (bins[bins.length - 1].x - bins[0].x) / bins.length : Infinity;
  if (gapNs > 6 * pixelNs)
    return lineMarks(bins.flatMap(bin => [bin.high, bin.low].map(size => ({x: bin.x, y: size}))),
      x, y, index);
  const joined = heapBins(view, Math.max(3 * gapNs, 4 * pixelNs));
  const [highs, lows] = ["high", "low"].map(side => joined.map(bin => ({x: bin.x, y: bin[side]})));
  return [
    ...lineMarks(highs, x, y, index), ...lineMarks(lows, x, y, index),
    svg("path", {
      class: "area", style: colour(index), d: `${pathOf([...highs, ...lows.reverse()], x, y)}Z`,
    }),
  ];
}

function heapOverTime(view) {
  const views = linesOf(view);
  const points = views.flatMap(one => heapBins(one)).map(bin => ({...bin, y: bin.high}));
  const top = Math.max(4, ...points.map(point => point.y)) * 1.05;
  return points.length ? [
    ...heading("Heap", "In use before and after collections."),
    chart("heap over time", 160, {
      points, yAxis: linearAxis(0, top, bytes, least => 2 ** Math.ceil(Math.log2(least))),
      marks: (x, y) => views.flatMap((one, i) => heapMarks(one, x, y, i)),
      describe: bin =>
        `${bytes(bin.high)} → ${bytes(bin.low)}\n${clock(bin.x)}\n${bin.view.title}`,
    }),
  ] : [];
}

function histogram(pauses) {
  const axis = pauseAxis(pauses), octaves = Math.log2(axis.high / axis.low);
  const perOctave = [16, 8, 4, 2].find(bars => bars * octaves <= 56) || 1;
  const counts = new Map();
  for (const [bound, amount] of pauses.buckets) {
    const bar = Math.ceil(Math.log2(Math.max(bound, 1) / 1e9) * perOctave - 1e-6);
    counts.set(bar, (counts.get(bar) || 0) + amount);
  }
  const bound = bar => 1e9 * 2 ** (bar / perOctave);
  const points = [...counts].map(([bar, y]) =>
    ({x: bound(bar - 0.5), y, from: bound(bar - 1), to: bound(bar)}));
  const top = Math.max(...counts.values());
  return chart("histogram", 210, {
    points, xAxis: axis,
    yAxis: linearAxis(0, top * 1.05, rough, least => roundStep(Math.max(1, least))),
    // A single pause among millions still shows.
    marks: (x, y) => points.map(bar => svg("path", {
      class: "bar", style: colour(0),
      d: `M${x(bar.from) + 0.5} ${y(0)}V${Math.min(y(bar.y), y(0) - 2)}H${x(bar.to) - 0.5}` +
        `V${y(0)}Z`,
    })),
    describe: bar => `${plural(bar.y, "pause")}, ${percent(bar.y / pauses.count)}\n` +
      `${duration(bar.from)} to ${duration(bar.to)}`,
  });
}

// Across is the number of nines, so that the tail has room.
function percentiles(pauses) {
  const most = Math.log10(2 * pauses.count);
  const label = nines => `p${Number((100 - 100 / 10 ** nines).toFixed(Math.ceil(nines)))}`;
  let seen = 0;
  const points = pauses.buckets.map(([bound, amount]) => {
    seen += amount;
    const y = Math.max(pauses.min_ns, Math.min(bound, pauses.max_ns));
    return {x: Math.min(most, -Math.log10(1 - seen / pauses.count)), y};
  });
  const steps = points.flatMap((point, i) => [{x: i ? points[i - 1].x : 0, y: point.y}, point]);
  const yAxis = pauseAxis(pauses);
  return chart("percentiles", 210, {
    points, yAxis,
    xAxis: linearAxis(0, most, label, least => most < 1 ? Math.log10(2) : Math.ceil(least)),
    marks: (x, y) => lineMarks(steps, x, y, 0, yAxis.low),
    describe: point => `${duration(point.y)}\n${point.x < most ? label(point.x) : "the longest"}`,
  });
}

function minimumUtilisation(windows) {
  const points = windows.map(item => ({x: item.window_ns, y: item.utilisation}));
  return chart("minimum mutator utilisation", 210, {
    points, xAxis: logAxis(1e6, Math.max(2e6, points[points.length - 1].x), duration),
    yAxis: linearAxis(0, 1, percent, () => 0.25),
    marks: (x, y) => lineMarks(points, x, y, 0, 0),
    describe: point => `${percent(point.y)}\nof the worst ${duration(point.x)} was left to run`,
  });
}
