// Runs the web worker that holds Perfetto's trace processor, on standard input and output.
// Usage: node perfetto_engine.js FOLDER, where FOLDER has engine_bundle.js and its WebAssembly.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

class FileRequest {
  open(_method, url) {
    this.response = new Uint8Array(read(url)).buffer;
  }
  send() {}
}

const worker = {
  WorkerGlobalScope: class {},
  XMLHttpRequest: FileRequest,
  location: { href: "file:///" },
  console: new console.Console(process.stderr),
  ...{ crypto, performance, setTimeout, TextDecoder, Uint8Array, URL },
};
worker.self = worker;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

// The engine is ready once its promises have settled.
setImmediate(() => {
  const port = { postMessage: (bytes) => process.stdout.write(bytes) };
  worker.onmessage({ data: port });
  port.onmessage({ data: fs.readFileSync(0) });
});
