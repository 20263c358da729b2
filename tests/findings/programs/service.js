// A service that handles RATE requests a second. See service.py in the folder above.
const [RATE, KEPT, BASKET, LINGER, AMOUNT] =
  ['RATE', 'KEPT', 'BASKET', 'LINGER', 'AMOUNT'].map(name => Number(process.env[name]));
const FAULT = process.env.CURED ? null : process.env.FAULT;

function make(count) {
  const items = [];
  for (let i = 0; i < count; i++) items.push({i, tags: [i]});
  return items;
}

const catalogue = Array.from({length: KEPT / 1000}, () => make(1000));
const recent = new Array(LINGER + 1);

// As after a long life, neighbours in the catalogue lie far apart, and marking misses the caches.
for (let i = 0; FAULT === 'scattered' && i < KEPT; i++) {
  const [one, other] = [i, i * 7919].map(at => catalogue[at % catalogue.length]);
  const [here, there] = [Math.floor(i / catalogue.length) % 1000, i % 997];
  [one[here], other[there]] = [other[there], one[here]];
}

function tidyUp() {
  gc();
}

function handle(number) {
  const basket = make(BASKET);
  if (FAULT === 'explicit' && number % AMOUNT === 0) tidyUp();
  if (FAULT === 'leak') catalogue.push(make(AMOUNT));
  if (FAULT === 'buffers') basket.push(Buffer.allocUnsafeSlow(AMOUNT));
  recent[number % recent.length] = basket;
  recent[(number + 1) % recent.length] = null;
}

function serve(number) {
  const due = performance.now() + 1000 / RATE;
  handle(number);
  if (number === LINGER + RATE / 2) console.log('ready');
  // Timers come only every 2 ms or so.
  if (RATE > 500 && number % 2) serve(number + 1);
  else setTimeout(serve, Math.max(due - performance.now(), 0), number + 1);
}

serve(0);
