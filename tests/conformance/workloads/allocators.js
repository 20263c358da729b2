// For each line of input, allocates the same objects in two functions, three times as many in one.
const fs = require('fs');

let kept, state = 1;

function much() {
  kept = new Array(1000).fill(0);
}

function little() {
  kept = new Array(1000).fill(0);
}

function deep(depth) {
  if (depth)
    return deep(depth - 1) + 1;
  state = state * 48271 % 2147483647;
  (state % 4 ? much : little)();
  return 0;
}

console.log('ready');
const line = Buffer.alloc(64);
while (fs.readSync(0, line)) {
  for (let i = 0; i < parseInt(line); i++)
    deep(40);
  console.log('done');
}
