
// The charts of lengths.

// Twice over the same lengths: how many pauses, and how much time.
function histograms(pauses) {
  const axis = lengthAxis(pauses.min_ns, pauses.max_ns), octaves = Math.log2(axis.high / axis.low);
  const perOctave = [16, 8, 4, 2].find(bars => bars * octaves <= 56) || 1;
  const bound = bar => 1e9 * 2 ** (bar / perOctave), bars = new Map();
  for (const [upper, amount] of pauses.buckets) {
    const place = Math.ceil(Math.log2(Math.max(upper, 1) / 1e9) * perOctave - 1e-6);
    const bar = bars.get(place) || {x: bound(place - 1), to: bound(place), count: 0, ns: 0};
    bar.count += amount;
    bar.ns += amount * Math.max(pauses.min_ns, Math.min(upper / 2 ** (1 / 64), pauses.max_ns));
    bars.set(place, bar);
  }
  const allNs = Math.max(1, sumOf([...bars.values()], bar => bar.ns));
  const draw = (name, key, label, index) => chart(name, 210, () => {
    const points = [...bars.values()].map(bar => ({...bar, y: bar[key]}));
    const top = Math.max(1, ...points.map(bar => bar.y));
    return {
      series: [{points}], xAxis: axis,
      yAxis: linearAxis(0, top * 1.05, label, least => roundStep(Math.max(1, least))),
      // A single pause among millions still shows.
      marks: (x, y) => points.map(bar => svg("path", {
        class: "bar", style: colour(index),
        d: `M${x(bar.x) + 0.5} ${y(0)}V${Math.min(y(bar.y), y(0) - 2)}H${x(bar.to) - 0.5}V${y(0)}Z`,
      })),
      describe: bar => `${duration(bar.x)} to ${duration(bar.to)}\n` +
        `${plural(bar.count, "pause")}, ${percent(bar.count / pauses.count)} of them\n` +
        `${duration(bar.ns)}, ${percent(bar.ns / allNs)} of pause time`,
    };
  });
  return [draw("histogram", "count", rough, 0), draw("histogram of time", "ns", duration, 1)];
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
  const yAxis = lengthAxis(pauses.min_ns, pauses.max_ns);
  return chart("percentiles", 210, () => ({
    series: [{points}], yAxis,
    xAxis: linearAxis(0, most, label, least => most < 1 ? Math.log10(2) : Math.ceil(least)),
    marks: (x, y) => lineMarks(steps, x, y, 0, yAxis.low),
    describe: point => `${duration(point.y)}\n${point.x < most ? label(point.x) : "the longest"}`,
  }));
}

// Near 100%, the decimal is what matters.
function utilisation(fraction) {
  return `${(Math.floor(1000 * fraction + 1e-9) / 10).toFixed(1)}%`;
}

function minimumUtilisation(windows) {
  const points = windows.map(item => ({x: item.window_ns, y: item.utilisation}));
  return chart("minimum mutator utilisation", 210, () => ({
    series: [{points}],
    xAxis: logAxis(1e6, Math.max(2e6, points[points.length - 1].x), duration),
    yAxis: linearAxis(0, 1, percent, () => 0.25),
    marks: (x, y) => lineMarks(points, x, y, 0, 0),
    describe: point => `${utilisation(point.y)}\nof the worst ${duration(point.x)} was left to run`,
  }));
}
