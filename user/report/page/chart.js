
// Axes, hovering, keys and zooming, for every chart.

const MARGIN = {left: 54, right: 14, top: 10, bottom: 24};
const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const tip = document.getElementById("tip");
const charts = [];
const KEYS = "Arrow keys move, Enter chooses, plus and minus zoom, and Escape shows all.";
const NARROWEST_ZOOM_NS = 1000;

// An axis has its ends, a transform, a tick maker and a tick label.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

function multiples(step, low, high, offset = 0) {
  const first = Math.ceil((low + offset) / step);
  return Array.from({length: Math.max(0, Math.floor((high + offset) / step + 1e-9) - first + 1)},
    (_, i) => (first + i) * step - offset);
}

function linearAxis(low, high, label, stepFor = roundStep) {
  return {
    low, high, label, transform: value => value,
    ticks: most => multiples(stepFor((high - low) / most), low, high),
  };
}

function logAxis(low, high, label) {
  const decades = multiples(1, Math.floor(Math.log10(low)), Math.log10(high));
  const ticks = (factors, every) => decades.filter(decade => decade % every === 0)
    .flatMap(decade => factors.map(factor => factor * 10 ** decade))
    .filter(tick => tick >= low && tick <= high);
  return {
    low, high, label, transform: value => Math.log10(Math.max(value, low)),
    ticks: most => [ticks([1, 2, 5], 1), ticks([1, 3], 1), ticks([1], 1), ticks([1], 2)]
      .find(some => some.length <= most + 1) || ticks([1], 3),
  };
}

function lengthAxis(shortest, longest) {
  return logAxis(Math.max(1, shortest) / 1.5, Math.max(2, longest) * 1.5, duration);
}

function visibleTime() {
  return state.zoom || [0, Math.max(data.elapsed_ns, 1e6)];
}

// Where the clock's milliseconds are too coarse, it counts from the chosen pause or the left edge.
function timeAxis() {
  const [low, high] = visibleTime(), isFine = high - low < 8e6;
  const origin = state.pause !== null && state.pause >= low && state.pause <= high
    ? state.pause : low;
  let step = 1e9;
  return {
    low, high, transform: value => value, room: high - low < 3e9 ? 100 : 76,
    label: ns => isFine ? (ns < origin ? "-" : "+") + duration(Math.abs(ns - origin))
      : clock(ns + 1e5, Math.max(0, Math.ceil(9 - Math.log10(step)))),
    ticks(most) {
      const least = Math.max((high - low) / most, isFine ? 1 : 1e6);
      step = least < 1e9 ? roundStep(least)
        : 1e9 * TIME_STEPS_S.find(seconds => 1e9 * seconds >= least) || roundStep(least);
      return multiples(step, low, high, isFine ? -origin : data.start_unix_ns % 86400e9);
    },
  };
}

function scale(axis, from, to) {
  const low = axis.transform(axis.low), span = axis.transform(axis.high) - low;
  return value => from + (axis.transform(value) - low) / span * (to - from);
}

function pathOf(points, x, y) {
  return points.map((point, i) =>
    `${i ? "L" : "M"}${x(point.x).toFixed(1)} ${y(point.y).toFixed(1)}`).join("");
}

function lineMarks(points, x, y, index, floor) {
  const d = pathOf(points, x, y), style = colour(index);
  return [
    floor !== undefined && points.length > 0 &&
      svg("path", {class: "area", style, d: `${d}V${y(floor)}H${x(points[0].x)}Z`}),
    svg("path", {class: "line", style, d}),
  ].filter(Boolean);
}

function showTip(x, y, text) {
  tip.textContent = text;
  tip.hidden = false;
  const left = x + 14 + tip.offsetWidth < innerWidth
    ? x + 14 : Math.max(4, x - 14 - tip.offsetWidth);
  tip.style.left = `${left}px`;
  tip.style.top = `${Math.max(4, y - tip.offsetHeight - 10)}px`;
}

function drawAxes(plot, width, height) {
  const across = Math.max(2, Math.floor((width - MARGIN.left) / (plot.xAxis.room || 58)));
  const bottom = height - MARGIN.bottom;
  return [
    plot.yAxis.ticks(Math.max(2, Math.floor(height / 42))).flatMap(tick => [
      svg("path", {class: "grid", d: `M${MARGIN.left} ${plot.y(tick)}H${width - MARGIN.right}`}),
      svg("text", {x: MARGIN.left - 7, y: plot.y(tick) + 4, "text-anchor": "end"},
        plot.yAxis.label(tick).replace(/\.0+(?!\d)/, "")),
    ]),
    plot.xAxis.ticks(across).flatMap(tick => [
      svg("path", {class: "grid", d: `M${plot.x(tick)} ${bottom}v5`}),
      plot.x(tick) + 3.4 * plot.xAxis.label(tick).length < width &&
        svg("text", {x: plot.x(tick), y: height - 6, "text-anchor": "middle"},
          plot.xAxis.label(tick).replace(/\.0 /, " ")),
    ]),
    svg("path", {class: "grid", d: `M${MARGIN.left} ${bottom}H${width - MARGIN.right}`}),
  ].flat();
}

// A point stands at `x`, or reaches from there to `to`.
function pixelsAcross(plot, point, x) {
  return Math.max(0, plot.x(point.x) - x, x - plot.x(point.to === undefined ? point.x : point.to));
}

function pixelsFromLine(plot, line, x, y) {
  return line.reduce((least, point, i) => {
    const last = line[Math.max(0, i - 1)], fromX = plot.x(last.x), fromY = plot.y(last.y);
    const across = plot.x(point.x) - fromX, down = plot.y(point.y) - fromY;
    const part = Math.min(1, Math.max(0,
      ((x - fromX) * across + (y - fromY) * down) / (across ** 2 + down ** 2) || 0));
    return Math.min(least, Math.hypot(fromX + part * across - x, fromY + part * down - y));
  }, Infinity);
}

// Of several series it takes the one that is drawn nearest, and only then a point of that.
function pointAt(plot, x, y) {
  const series = leastOf(plot.series, one => plot.series.length === 1 ? 0
    : Math.min(...one.lines.map(line => pixelsFromLine(plot, line, x, y))));
  return series && leastOf(series.points, point => {
    const across = pixelsAcross(plot, point, x), above = plot.y(point.y) - y;
    // Within a bar its top counts a little, so that a low bar in front of a tall one can be had.
    return plot.hasBars ? Math.hypot(across, above > 0 ? above : Math.min(2, -above / 50))
      : across + Math.abs(above) / 100;
  });
}

function zoomAround(centre, span) {
  const width = Math.max(span, NARROWEST_ZOOM_NS);
  return [centre - width / 2, centre + width / 2].map(Math.round);
}

function followPointer(picture, plot, point) {
  const selection = picture.appendChild(svg("rect", {class: "selection", height: "100%"}));
  const {low, high} = plot.xAxis;
  const place = event => event.clientX - picture.getBoundingClientRect().left;
  const under = event =>
    pointAt(plot, place(event), event.clientY - picture.getBoundingClientRect().top);
  let dragFrom = null;

  picture.onpointermove = event => {
    if (dragFrom !== null && !plot.isFixed)
      fill(selection, {
        x: Math.min(place(event), dragFrom), width: Math.abs(place(event) - dragFrom),
      }, []);
    point(under(event), place(event));
  };
  picture.onpointerleave = () => point();
  picture.onpointerdown = event => {
    dragFrom = event.button === 0 ? place(event) : null;
    picture.setPointerCapture(event.pointerId);
  };
  picture.onpointerup = picture.onpointercancel = event => {
    const time = x => low + (high - low) *
      Math.min(1, Math.max(0, (x - plot.x(low)) / (plot.x(high) - plot.x(low))));
    const [from, to, found] = [dragFrom, place(event), under(event)];
    dragFrom = null;
    selection.setAttribute("width", 0);
    if (event.type !== "pointerup" || from === null)
      return;
    if (Math.abs(to - from) > 6 && !plot.isFixed)
      go({zoom: zoomAround((time(from) + time(to)) / 2, Math.abs(time(to) - time(from)))});
    else if (found && plot.choose && pixelsAcross(plot, found, to) < 24)
      plot.choose(found);
    else
      point(found, to);
  };
}

// Up and down go to another process's line, or where there is only one, to the next in height.
function followKeys(node, plot, point) {
  const {low, high} = plot.xAxis, all = plot.series.flatMap(one => one.points);
  let at = all.find(one => one.x === state.pause);

  node.onblur = () => point();
  node.onkeydown = event => {
    const row = Math.max(0, plot.series.findIndex(one => one.points.includes(at)));
    const points = plot.series.length ? plot.series[row].points : [], i = points.indexOf(at);
    const move = found => point(at = found || at);
    const climb = step => plot.series.length > 1 && at
      ? leastOf((plot.series[row - step] || {points: []}).points, one => Math.abs(one.x - at.x))
      : leastOf(all.filter(one => !at || step * (one.y - at.y) > 0),
        one => at ? step * one.y : -one.y);
    const zoomBy = factor => plot.isFixed || go({
      zoom: factor * (high - low) < data.elapsed_ns
        ? zoomAround(at ? at.x : (low + high) / 2, factor * (high - low)) : null,
    });
    const action = {
      ArrowRight: () => move(points[i + 1]), ArrowLeft: () => move(points[Math.max(0, i - 1)]),
      Home: () => move(points[0]), End: () => move(points[points.length - 1]),
      ArrowUp: () => move(climb(1)), ArrowDown: () => move(climb(-1)),
      Enter: () => at && plot.choose && plot.choose(at),
      "+": () => zoomBy(0.5), "=": () => zoomBy(0.5), "-": () => zoomBy(2),
      Escape: () => go({zoom: null, pause: null}),
    }[event.key];
    if (action && !event.altKey && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      action();
    }
  };
}

// `plan(pixelNs)` gives yAxis, series, describe(point), marks(x, y), perhaps choose(point), and
// xAxis unless it is over time. A series has points to tell of, and the lines that it is drawn as.
function chart(name, height, plan) {
  const node = html("div", {
    class: "chart", "data-chart": name, tabindex: 0, role: "application",
    "aria-label": `${name}. ${KEYS}`,
  });
  charts.push(() => {
    const width = Math.max(node.clientWidth, 200), time = timeAxis();
    const own = plan((time.high - time.low) / (width - MARGIN.left - MARGIN.right));
    const plot = {xAxis: time, isFixed: "xAxis" in own, ...own}, {low, high} = plot.xAxis;
    const inner = {x: MARGIN.left, y: 0, width: width - MARGIN.left - MARGIN.right + 4, height};
    const across = scale(plot.xAxis, MARGIN.left + 4, width - MARGIN.right);
    const isVisible = point => point.x <= high && Math.max(point.x, point.to || 0) >= low;
    plot.x = value => Math.max(-1e7, Math.min(1e7, across(value))); // SVG has single precision
    plot.y = scale(plot.yAxis, height - MARGIN.bottom, MARGIN.top);
    plot.series = plot.series.map(one => ({...one, points: one.points.filter(isVisible)}))
      .filter(one => one.points.length > 0);

    const ring = svg("circle", {class: "ring", r: 0});
    const picture = svg("svg", {
      width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name,
      class: plot.isFixed ? "" : "zoomable",
    }, drawAxes(plot, width, height),
    svg("svg", {...inner, viewBox: Object.values(inner).join(" ")}, plot.marks(plot.x, plot.y)),
    ring);
    const point = (found, near = MARGIN.left) => {
      tip.hidden = true;
      ring.setAttribute("r", found ? 5 : 0);
      if (!found)
        return;
      const box = picture.getBoundingClientRect(), cy = plot.y(found.y);
      const cx = Math.max(plot.x(found.x), Math.min(near, plot.x(found.to || found.x)));
      fill(ring, {cx, cy}, []);
      showTip(box.left + cx, box.top + cy, plot.describe(found));
    };
    followPointer(picture, plot, point);
    followKeys(node, plot, point);
    node.replaceChildren(picture);
  });
  return node;
}

function drawCharts() {
  tip.hidden = true;
  charts.forEach(draw => draw());
}
