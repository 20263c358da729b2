
// Axes, hovering and zooming, for every chart.

const MARGIN = {left: 54, right: 14, top: 10, bottom: 24};
const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const tip = document.getElementById("tip");
const charts = [];
let zoom = null;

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

function pauseAxis(pauses) {
  return logAxis(Math.max(1, pauses.min_ns) / 1.5, Math.max(2, pauses.max_ns) * 1.5, duration);
}

function timeAxis() {
  const [low, high] = zoom || [0, Math.max(data.elapsed_ns, 1e6)];
  const offset = data.start_unix_ns % 86400e9;
  let step = 1e9;
  return {
    low, high, transform: value => value, room: high - low < 3e9 ? 100 : 76,
    label: ns => clock(ns + 1e5, Math.max(0, Math.ceil(9 - Math.log10(step)))),
    ticks(most) {
      const least = Math.max((high - low) / most, 1e6);
      step = least < 1e9 ? roundStep(least)
        : 1e9 * TIME_STEPS_S.find(seconds => 1e9 * seconds >= least) || roundStep(least);
      return multiples(step, low, high, offset);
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

function showTip(event, text) {
  tip.textContent = text;
  tip.hidden = false;
  const left = event.clientX + 14 + tip.offsetWidth < innerWidth
    ? event.clientX + 14 : Math.max(4, event.clientX - 14 - tip.offsetWidth);
  tip.style.left = `${left}px`;
  tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 10)}px`;
}

function drawAxes(plot, width, height) {
  const across = Math.max(2, Math.floor((width - MARGIN.left) / (plot.xAxis.room || 58)));
  const bottom = height - MARGIN.bottom;
  return [
    plot.yAxis.ticks(Math.max(2, Math.floor(height / 42))).flatMap(tick => [
      svg("path", {class: "grid", d: `M${MARGIN.left} ${plot.y(tick)}H${width - MARGIN.right}`}),
      svg("text", {x: MARGIN.left - 7, y: plot.y(tick) + 4, "text-anchor": "end"},
        plot.yAxis.label(tick)),
    ]),
    plot.xAxis.ticks(across).flatMap(tick => [
      svg("path", {class: "grid", d: `M${plot.x(tick)} ${bottom}v5`}),
      plot.x(tick) + 3.4 * plot.xAxis.label(tick).length < width &&
        svg("text", {x: plot.x(tick), y: height - 6, "text-anchor": "middle"},
          plot.xAxis.label(tick)),
    ]),
    svg("path", {class: "grid", d: `M${MARGIN.left} ${bottom}H${width - MARGIN.right}`}),
  ].flat();
}

function followPointer(picture, plot, height) {
  const ring = picture.appendChild(svg("circle", {class: "ring", r: 0}));
  const selection = picture.appendChild(svg("rect", {class: "selection", height}));
  const {low, high} = plot.xAxis;
  const visible = plot.points.filter(point => point.x >= low && point.x <= high);
  const place = event => event.clientX - picture.getBoundingClientRect().left;
  let dragFrom = null;

  picture.onpointermove = picture.onclick = event => {
    const x = place(event), y = event.clientY - picture.getBoundingClientRect().top;
    const distance = point =>
      Math.hypot(plot.x(point.x) - x, (plot.y(point.y) - y) * (plot.isScatter ? 1 : 0.01));
    if (dragFrom !== null)
      fill(selection, {x: Math.min(x, dragFrom), width: Math.abs(x - dragFrom)}, []);
    if (!visible.length)
      return;
    const nearest = visible.reduce((a, b) => distance(b) < distance(a) ? b : a);
    fill(ring, {cx: plot.x(nearest.x), cy: plot.y(nearest.y), r: 5}, []);
    showTip(event, plot.describe(nearest));
  };
  picture.onpointerleave = () => {
    tip.hidden = true;
    ring.setAttribute("r", 0);
  };
  if (!plot.isOverTime)
    return;
  picture.classList.add("zoomable");
  picture.onpointerdown = event => {
    dragFrom = place(event);
    picture.setPointerCapture(event.pointerId);
  };
  picture.onpointerup = picture.onpointercancel = event => {
    const time = x => low + (high - low) *
      Math.min(1, Math.max(0, (x - plot.x(low)) / (plot.x(high) - plot.x(low))));
    const ends = [time(dragFrom), time(place(event))].sort((a, b) => a - b);
    const isDrag = event.type === "pointerup" && dragFrom !== null &&
      Math.abs(place(event) - dragFrom) > 6;
    dragFrom = null;
    selection.setAttribute("width", 0);
    if (isDrag && ends[1] - ends[0] > 1e5)
      setZoom(ends);
  };
  picture.ondblclick = () => setZoom(null);
}

// `plan` gives yAxis, points, describe(point), marks(x, y), and xAxis unless it is over time.
function chart(name, height, plan) {
  const node = html("div", {class: "chart", "data-chart": name});
  charts.push(() => {
    const width = node.clientWidth, plot = {xAxis: timeAxis(), isOverTime: !plan.xAxis, ...plan};
    const inner = {x: MARGIN.left, y: 0, width: width - MARGIN.left - MARGIN.right + 4, height};
    plot.x = scale(plot.xAxis, MARGIN.left + 4, width - MARGIN.right);
    plot.y = scale(plot.yAxis, height - MARGIN.bottom, MARGIN.top);
    const picture = svg("svg", {width, height, role: "img", "aria-label": name},
      drawAxes(plot, width, height),
      svg("svg", {...inner, viewBox: Object.values(inner).join(" ")}, plot.marks(plot.x, plot.y)));
    followPointer(picture, plot, height);
    node.replaceChildren(picture);
  });
  return node;
}

function drawCharts() {
  tip.hidden = true;
  charts.forEach(draw => draw());
  for (const button of document.querySelectorAll(".unzoom"))
    button.hidden = !zoom;
}

function setZoom(ends) {
  zoom = ends;
  drawCharts();
}
