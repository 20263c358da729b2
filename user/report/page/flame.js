
// Flame graphs of stacks, with the outermost call on top.

const ROLES = {
  explicit: {
    title: "Explicit triggers", amount: duration,
    note: "The code that asked for collections, by the GC time that followed.",
  },
  automatic: {
    title: "Who allocates, by automatic triggers", amount: weight => plural(weight, "collection"),
    note: "Each is a sample of who allocates, and not the cause of its pause.",
  },
  allocation: {title: "Who allocates", amount: bytes, note: "Bytes, estimated from samples."},
  late: {
    title: "Late threads", amount: duration,
    note: "Where the last thread to reach a safepoint was, by the time that the others waited.",
  },
};
const FEWEST_FOLDED = 3;

function flameTree(graph) {
  const path = [{name: "all", weight: graph.weight, samples: graph.samples, callees: []}];
  for (const [depth, name, file, line, isLibrary, weight, samples] of graph.boxes) {
    const box = {
      name: data.strings[name], isLibrary, weight, samples, caller: path[depth], callees: [],
      place: data.strings[file] && joined([data.strings[file], line], ":"),
    };
    path[depth].callees.push(box);
    path[depth + 1] = box;
  }
  return path[0];
}

// The calls from this one on that all its stacks pass through, within the library or within the
// application. The last ones tell most, and are not among them.
function passage(box) {
  const run = [box];
  for (let [next] = box.callees; next && next.weight === box.weight && box.caller &&
    next.isLibrary === box.isLibrary; [next] = next.callees)
    run.push(next);
  return run.slice(0, box.isLibrary ? -1 : -3);
}

function flameGraph(graph) {
  const root = flameTree(graph), node = html("div", {class: "flame"});
  const detail = html("p", {class: "flame-detail", "aria-live": "polite"});
  const describe = box => joined([
    box.name, box.place, `${ROLES[graph.role].amount(box.weight)}, ` +
    `${percent(box.weight / root.weight)}`, plural(box.samples, "sample"),
  ]);
  let widest = root;

  function button(box, name, kind, action) {
    const item = html("button", {type: "button", class: kind, title: describe(box)}, name);
    item.onclick = () => {
      action();
      draw();
      box.button.focus({preventScroll: true});
    };
    item.onfocus = item.onmousemove = () => detail.replaceChildren(describe(box));
    return box.button = item;
  }

  // Above the widest box, only its callers are drawn.
  function branch(box, callers) {
    const isCaller = callers.has(box), run = box.isUnfolded ? [] : passage(box);
    const isFolded = run.length >= FEWEST_FOLDED && !run.includes(widest);
    const last = isFolded ? run[run.length - 1] : box;
    const callees = last.callees.filter(one => !isCaller || one === widest || callers.has(one));
    const fold = `… ${run.length}${box.isLibrary ? " library" : ""} calls`;
    return [
      isFolded ? button(box, fold, "folded", () => run.forEach(one => one.isUnfolded = true))
        : button(box, box.name, box.isLibrary || box === root ? "library" : "own",
          () => widest = box),
      html("div", {class: "callees"}, callees.sort((a, b) => b.weight - a.weight).map(one =>
        html("div", {style: `width: ${isCaller ? 100 : 100 * one.weight / box.weight}%`},
          branch(one, callers)))),
    ];
  }

  function draw() {
    const callers = new Set();
    for (let box = widest.caller; box; box = box.caller)
      callers.add(box);
    node.replaceChildren(...branch(root, callers));
  }

  draw();
  detail.append(describe(root));
  return [node, detail];
}

function stacks(view) {
  return (view.flames || []).map(graph => card(graph.role, ROLES[graph.role].title, [
    `${ROLES[graph.role].note} `,
    graph.left_out > 0 && `The ${count(graph.left_out)} narrowest calls are left out. `,
    html("span", {class: "controls"}, "Choose a call to widen it."),
  ], table(["", ""], graph.culprits.map(({line, amount}) =>
    [html("span", {class: "stack"}, line), amount])),
  legend([["the application", 1], ["the runtime and its library", COLOURS]]), flameGraph(graph)));
}
