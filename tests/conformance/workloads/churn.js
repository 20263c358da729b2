// Keeps a changing set of objects alive, here and in a worker. Stdout is for --trace-gc, so the
// answers go to descriptor 3.
const fs = require('fs');
const {Worker, isMainThread, workerData} = require('worker_threads');

const kept = new Array(200000).fill(null);
let next = 0;

function work(rounds) {
  for (let round = 0; round < rounds; round++) {
    for (let i = 0; i < 200000; i++) {
      const item = {round, list: [i, i + 1], name: 'item' + i};
      if (i % 4 === 0)
        kept[next++ % kept.length] = item;
    }
  }
}

async function main() {
  const line = Buffer.alloc(32);
  fs.writeSync(3, 'ready\n');
  for (let length; (length = fs.readSync(0, line)) > 0;) {
    const rounds = Number(line.toString('latin1', 0, length));
    const worker = process.argv[2] === 'worker' && new Worker(__filename, {workerData: rounds});
    work(rounds);
    if (worker)
      await new Promise(resolve => worker.on('exit', resolve));
    gc(); // no marking is left running
    fs.writeSync(3, 'done\n');
  }
}

if (isMainThread)
  main();
else
  work(workerData);
