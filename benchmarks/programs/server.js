// /work/N builds and serialises N thousand records; anything else is a health check.
const http = require("http");

http
  .createServer((request, response) => {
    const size = 1000 * Number(request.url.split("/")[2] || 0);
    const records = Array.from({ length: size }, (_, id) => ({ id, name: `item-${id}` }));
    response.end(String(JSON.parse(JSON.stringify(records)).length));
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
