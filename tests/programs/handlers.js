// Serves made-up requests for some seconds. One handler allocates most, and one asks for a
// collection every so often, if at all.
const [seconds, reports] = process.argv.slice(2).map(Number);
const kept = new Array(2000);

function listOrders() {
  for (let i = 0; i < 40000; i++)
    kept[i % kept.length] = [i, `order ${i}`, {i}];
}

function checkHealth() {
  for (let i = 0; i < 4000; i++)
    kept[i % kept.length] = [i, `check ${i}`, {i}];
}

function writeReport() {
  gc();
}

const end = Date.now() + 1000 * seconds;
let requests = 0, written = 0;
(function serve() {
  listOrders();
  checkHealth();
  if (++requests % 4 === 0 && written++ < reports)
    writeReport();
  if (Date.now() < end || written < reports)
    setTimeout(serve, 5);
})();
