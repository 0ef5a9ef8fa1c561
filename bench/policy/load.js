import { Agent, request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { usageOf } from '../usage.js';

/** Posts to one server over HTTPS, on connections that it keeps. */
export class Caller {
  constructor(port, ca) {
    this.port = port;
    this.agent = new Agent({ keepAlive: true, ca, maxSockets: 32 });
  }

  post(path, body) {
    const headers = { 'content-type': 'application/json', 'content-length': body.length };
    return new Promise((resolve, reject) => {
      const options = {
        host: '127.0.0.1',
        port: this.port,
        path,
        method: 'POST',
        headers,
        agent: this.agent,
      };
      const sent = request(options, (response) => {
        let text = '';
        response.on('data', (chunk) => (text += chunk)).on('error', reject);
        response.on('end', () => resolve({ status: response.statusCode, text }));
      });
      sent.on('error', reject).end(body);
    });
  }

  close() {
    this.agent.destroy();
  }
}

export function percentile(values, share) {
  return values.toSorted((left, right) => left - right)[Math.floor((values.length - 1) * share)];
}

/** Sends at a fixed rate whether or not answers come, to each path in turn. Every request must be admitted. */
export async function measureLoad({ caller, pid }, paths, body, { rate, seconds }) {
  const before = await usageOf(pid);
  const startedAt = performance.now();
  const calls = [];
  for (let index = 0; index < rate * seconds; index++) {
    const early = startedAt + (index * 1000) / rate - performance.now();
    if (early > 0) await sleep(early);
    const sentAt = performance.now();
    calls.push(
      caller.post(paths[index % paths.length], body).then(
        ({ text }) => (text.includes('"allowed":true') ? performance.now() - sentAt : text),
        (error) => error.message,
      ),
    );
  }
  const times = await Promise.all(calls);
  const refusal = times.find((time) => typeof time === 'string');
  if (refusal !== undefined) throw new Error(`A request was not admitted: ${refusal}`);
  const after = await usageOf(pid);
  const cpuMs = ((after.cpuSeconds - before.cpuSeconds) * 1000) / times.length;
  return { cpuMs, p50: percentile(times, 0.5), p99: percentile(times, 0.99), peakMiB: after.peakMiB };
}
