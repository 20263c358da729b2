// An OTLP/HTTP receiver that decodes with the OpenTelemetry project's schema.
// Usage: otlp_receiver.js SCHEMA SETTINGS. It prints its port, and then JSON for each request.
const fs = require("fs"), zlib = require("zlib");
const schema = require(process.argv[2]).opentelemetry.proto.collector.metrics.v1;
const {host, port, tls, answers} = JSON.parse(process.argv[3]);

function encode({rejected, message = ""}) {
  if (rejected === undefined) // a google.rpc.Status, with a short message
    return message && Buffer.concat([Buffer.from([0x12, message.length]), Buffer.from(message)]);
  return schema.ExportMetricsServiceResponse.encode(
    {partialSuccess: {rejectedDataPoints: rejected, errorMessage: message}}).finish();
}

function flood(socket) {
  while (socket.write("f".repeat(65536)));
  socket.once("drain", () => flood(socket));
}

function answer(request, response, body) {
  const how = answers.length > 1 ? answers.shift() : answers[0];
  const plain = request.headers["content-encoding"] === "gzip" ? zlib.gunzipSync(body) : body;
  const message = schema.ExportMetricsServiceRequest.decode(plain);
  console.log(JSON.stringify({
    time: Date.now() / 1000, path: request.url, headers: request.headers, bytes: plain.length,
    serverName: request.socket.servername,
    ...schema.ExportMetricsServiceRequest.toObject(message, {longs: String, enums: String})}));
  const headers = {"Content-Type": "application/x-protobuf", ...how.headers};
  if (how.retryInSeconds)
    headers["Retry-After"] = new Date(Date.now() + how.retryInSeconds * 1000).toUTCString();
  if (how.raw !== undefined)
    request.socket[how.floods ? "write" : "end"](how.raw);
  else if (!how.hangs)
    setTimeout(() => response.writeHead(how.status || 200, headers).end(encode(how)), how.delayMs);
  if (how.floods)
    flood(request.socket);
}

const files = Object.entries(tls || {}).map(([name, path]) => [name, fs.readFileSync(path)]);
const options = {...Object.fromEntries(files), requestCert: Boolean(tls && tls.ca)};
const server = require(tls ? "https" : "http").createServer(options, (request, response) => {
  const pieces = [];
  request.on("data", piece => pieces.push(piece));
  request.on("end", () => answer(request, response, Buffer.concat(pieces)));
});
server.listen(port, host, () => console.log(server.address().port));
