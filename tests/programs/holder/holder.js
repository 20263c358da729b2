// Holds BASE MB, which it keeps replacing, and leaks LEAK MB a second. Each worker holds twice
// BASE, and leaks nothing. Usage: holder.js BASE LEAK [WORKERS]
const { Worker, isMainThread, parentPort } = require("worker_threads");
const { once } = require("events");

const CHURN = 48; // MB a second
const [base, leak, workers = 0] = process.argv.slice(2).map(Number);
const block = () => new Array(506).fill(0); // 4096 bytes with its headers
const held = Array.from({ length: base * 256 }, block);

function run() {
  const start = performance.now();
  let replaced = 0;
  setInterval(() => {
    const seconds = (performance.now() - start) / 1000;
    for (; replaced < CHURN * 256 * seconds; replaced++) held[replaced % held.length] = block();
    while (held.length < (base + leak * seconds) * 256) held.push(block());
  }, 10);
}

if (isMainThread) {
  const start = () => once(new Worker(__filename, { argv: [2 * base, 0] }), "message");
  Promise.all(Array.from({ length: workers }, start)).then(() => {
    console.log("ready");
    process.stdin.once("data", run);
  });
} else {
  parentPort.postMessage("ready");
  run();
}
