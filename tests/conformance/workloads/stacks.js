// Collects at the end of random chains of calls, and tells V8's own stack at each collection.
// Most chains only warm the compilers, so the frames are interpreted, baseline, optimised and inlined.
const fs = require('fs');
const vm = require('vm');

Error.prepareStackTrace = (error, sites) => sites.map(site => [
  site.getFunctionName() || '(anonymous)', site.getScriptNameOrSourceURL() || '',
  site.getLineNumber() || 0]);
Error.stackTraceLimit = 8;

const seen = [];
let state = 1, collects = false, total = 0;

function pick(count) {
  state = state * 48271 % 2147483647;
  return state % count;
}

function collect() {
  seen.push(new Error().stack); gc({type: 'minor'});
}

function leaf() {
  if (collects)
    collect();
  return 1;
}

function next(depth) {
  return depth ? steps[pick(steps.length)](depth - 1) + 1 : leaf();
}

function small(depth) {
  return next(depth) + 2;
}

function inlining(depth) {
  if (depth & 1)
    return small(depth) + 3;
  return small(depth) +
    4;
}

class Shape {
  constructor(depth) {
    this.size = next(depth);
  }

  grow(depth) {
    return new Shape(depth).size;
  }
}

function ångström数(depth) {
  return Shape.prototype.grow(depth);
}

function looping(depth) {
  let sum = 0;
  for (let i = 0; i < 40; i++)
    sum += i === 39 ? next(depth) : i;
  return sum;
}

const steps = [small, inlining, ångström数, looping, depth => next(depth)];

// Its code is garbage soon after, and its place is taken by the next.
function passing(number) {
  const source = `${'\n'.repeat(number % 7)}(function passing${number}(call) { return call(2); })`;
  return vm.runInThisContext(source, {filename: `/passing${number}.js`})(next);
}

console.log('ready');
const line = Buffer.alloc(64);
while (fs.readSync(0, line)) {
  for (let i = 0; i < parseInt(line); i++) {
    collects = false;
    for (let warming = 0; warming < i; warming++)
      total += next(6);
    collects = true;
    state = 1 + i % 200; // few enough different stacks for each to be kept whole
    total += i % 10 ? next(8) : passing(i);
  }
  fs.writeFileSync(process.argv[2], JSON.stringify(seen));
  if (process.argv[3] === 'vanish')
    process.kill(process.pid, 'SIGKILL');
  console.log(total);
}
