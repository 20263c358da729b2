// Elements and units. The scripts of this folder are joined in the order of their names.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = 7; // the last one is grey, for "others"

// Children that are strings become text, never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, value);
  node.append(...children.flat().filter(child => child || child === ""));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function colour(index) {
  return `color: var(--c${Math.min(index, COLOURS - 1)})`;
}

// As C's printf does it, with ties going to even, so that figures read as in the text report.
function fixed(amount, decimals) {
  const halves = amount * 2 ** (decimals + 1), isTie = Math.abs(halves % 2) === 1;
  return (isTie ? 2 * Math.round(amount * 10 ** decimals / 2) / 10 ** decimals : amount)
    .toFixed(decimals);
}

function scaled(amount, step, names) {
  let unit = 0;
  for (; Math.abs(amount) >= 999.5 && unit < names.length - 1; unit++)
    amount /= step;
  return fixed(amount, unit > 0 && Math.abs(amount) < 9.95 ? 1 : 0) + names[unit];
}

function duration(ns) {
  if (ns >= 180 * 60e9)
    return `${fixed(ns / 3600e9, 1)} h`;
  if (ns >= 999.5e9)
    return `${fixed(ns / 60e9, 0)} min`;
  return scaled(Math.round(ns), 1000, [" ns", " µs", " ms", " s"]);
}

function bytes(amount) {
  return scaled(Math.round(amount), 1024, [" B", " kB", " MB", " GB", " TB", " PB"]);
}

function rough(amount) {
  return scaled(amount, 1000, ["", "k", "M", "G", "T"]);
}

function count(amount) {
  return amount.toLocaleString("en-US");
}

function plural(amount, noun) {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

function percent(fraction) {
  const amount = 100 * fraction;
  if (amount < 0.005)
    return amount > 0 ? "<0.01%" : "0%";
  return `${fixed(amount, (amount < 9.95) + (amount < 0.095))}%`;
}

function sumOf(items, measure) {
  return items.reduce((sum, item) => sum + measure(item), 0);
}

function leastOf(items, measure) {
  let least = Infinity, found;
  for (const item of items) {
    const amount = measure(item);
    if (amount < least)
      [least, found] = [amount, item];
  }
  return found;
}

function joined(parts, between = " · ") {
  return parts.filter(Boolean).join(between);
}

// The reader's local time of day, for a time since the start.
function clock(ns, decimals = 3) {
  const date = new Date(Math.floor((data.start_unix_ns + ns) / 1e6));
  const fraction = String(date.getMilliseconds()).padStart(3, "0").slice(0, decimals);
  return date.toTimeString().slice(0, 8) + (decimals ? `.${fraction}` : "");
}

function dateAndTime(unixNs) {
  return new Date(unixNs / 1e6).toLocaleString("en-GB", {
    day: "numeric", month: "short", year: "numeric",
    hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
  });
}

// Each item is a name, a colour and perhaps a class.
function legend(items) {
  return html("div", {class: "legend"}, items.filter(Boolean).map(([name, index, kind = ""]) =>
    html("span", {}, html("i", {style: colour(index), class: kind}), name)));
}

function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map(cell => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, row("th", headings)),
    html("tbody", {}, rows.map(cells => row("td", cells))));
}

// Each part is a fraction of the width and a colour.
function split(parts) {
  return html("div", {class: "split"}, parts.map(([fraction, index, opacity = 1]) =>
    html("i", {style: `${colour(index)}; width: ${100 * fraction}%; opacity: ${opacity}`})));
}

function heading(title, note) {
  return [html("h2", {}, title), html("p", {class: "faint"}, note)];
}

function card(id, title, note, ...children) {
  return html("section", {class: "card", id}, heading(title, note), ...children);
}
