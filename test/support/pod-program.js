// Loaded into a pod of Fleetkeel's image with --import. It never returns, so it runs in place of the CLI, and shows
// a test what a pod sees from inside.
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';

const { FLEETKEEL_BIND_ADDRESS: host, FLEETKEEL_EGRESS_SOCKET: egress, HOSTNAME: name } = process.env;
const failing = new Set();

const answers = {
  '/self': () => JSON.stringify({ name, pid: process.pid, args: process.argv.slice(2), env: process.env }),
  '/read': (path) => readFileSync(path),
  '/fail': (path) => void failing.add(path),
  '/egress': (target) =>
    new Promise((resolve) => {
      let answer = '';
      const socket = connect(egress).end(`CONNECT ${target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\nping`);
      socket.on('data', (bytes) => (answer += bytes.toString())).on('close', () => resolve(answer));
    }),
};

createHttpServer((request, response) => {
  const [path, query] = request.url.split('?');
  if (failing.has(path)) response.statusCode = 503;
  Promise.resolve(new URLSearchParams(query).get('argument'))
    .then((argument) => answers[path]?.(argument))
    .then((body) => response.end(body))
    .catch((error) => response.end(error.code));
}).listen(18_080, host);

// It answers only once the caller has finished sending.
createServer({ allowHalfOpen: true }, (socket) => {
  let heard = '';
  socket.on('error', () => socket.destroy()).on('data', (bytes) => (heard += bytes.toString()));
  socket.on('end', () => socket.end(`${name} heard ${heard}`));
}).listen(18_081, host);

process.on('SIGTERM', () => {
  console.log('asked to end');
  if (!process.env.STUBBORN) process.kill(process.pid, 'SIGKILL');
});
console.log(`${name} has started`);
await new Promise(() => {});
