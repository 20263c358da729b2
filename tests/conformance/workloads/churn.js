// Keeps a changing set of objects alive, here and in a worker. Stdout is for --trace-gc, so the
// answers go to descriptor 3.
const fs = require('fs');
const {PerformanceObserver, constants} = require('perf_hooks');
const {Worker, isMainThread, workerData} = require('worker_threads');

const COLLECTIONS = [constants.NODE_PERFORMANCE_GC_MINOR, constants.NODE_PERFORMANCE_GC_MAJOR];
const kept = new Array(200000).fill(null);
const gaps = new Float64Array(1 << 16);
const timed = [];
const observer = new PerformanceObserver(list => timed.push(...list.getEntries()));
let next = 0, gapEdges = 0, lastTick = 0;

function tick() {
  const now = Number(process.hrtime.bigint());
  if (lastTick && now - lastTick > 50000 && gapEdges < gaps.length) {
    gaps[gapEdges++] = lastTick;
    gaps[gapEdges++] = now;
  }
  lastTick = now;
}

function writeGaps() {
  const file = fs.openSync(process.env.GAPS, 'w');
  for (let i = 0; i < gapEdges; i += 2)
    fs.writeSync(file, `${gaps[i]} ${gaps[i + 1]}\n`);
  fs.closeSync(file);
}

function work(rounds) {
  for (let round = 0; round < rounds; round++) {
    for (let i = 0; i < 200000; i++) {
      const item = {round, list: [i, i + 1], name: 'item' + i};
      if (i % 4 === 0)
        kept[next++ % kept.length] = item;
      if (i % 256 === 0)
        tick();
    }
  }
}

// Node.js times each collection from its callback before to its callback after.
async function timedPauses() {
  await new Promise(setImmediate);
  return timed.splice(0).concat(observer.takeRecords())
      .filter(entry => COLLECTIONS.includes(entry.detail.kind)).map(entry => entry.duration * 1e6);
}

async function main() {
  const line = Buffer.alloc(32);
  observer.observe({type: 'gc'});
  fs.writeSync(3, 'ready\n');
  for (let length; (length = fs.readSync(0, line)) > 0;) {
    const rounds = Number(line.toString('latin1', 0, length));
    gapEdges = lastTick = 0;
    tick();
    const worker = process.argv[2] === 'worker' && new Worker(__filename, {workerData: rounds});
    work(rounds);
    if (worker) {
      const ticker = setInterval(tick, 1);
      await new Promise(resolve => worker.on('exit', resolve));
      clearInterval(ticker);
    }
    tick();
    gc(); // no marking is left running
    tick();
    if (process.env.GAPS)
      writeGaps();
    fs.writeSync(3, JSON.stringify(await timedPauses()) + '\n');
  }
}

if (isMainThread)
  main();
else
  work(workerData);
