// For each line of input, makes garbage and prints a number that depends on all of it.
"use strict";

console.log("ready");
require("readline").createInterface({input: process.stdin}).on("line", () => {
  const kept = new Array(1000).fill([0]);
  let total = 0;
  for (let i = 0; i < 1000000; i++) {
    const node = kept[i % 1000] = [i, kept[i * 7 % 1000][0]];
    total = (total * 31 + node[1]) % 1000003;
  }
  console.log(total);
});
