import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent, request as forward } from 'node:https';
import { inject, onTestFinished } from 'vitest';

/**
 * A loopback relay in front of the shared API server, which one test can break or slow without harm to others.
 * It works on whole requests, so that it can hold back a watch and let writes through.
 */
export async function startRelay(name = 'relayed', { server: target, ca, user } = inject('cluster').config) {
  const agent = new Agent({ ca, cert: user.certificate, key: user.key, keepAlive: true });
  const watches = new Set();
  const rules = new Set();
  const requests = [];
  let isDown = false;

  const server = createServer((request, response) => void relay(request, response));
  server.on('connection', (socket) => isDown && socket.destroy());

  async function relay(request, response) {
    const url = new URL(request.url, target);
    const isWatch = url.searchParams.has('watch');
    const line = `${isWatch ? 'WATCH' : request.method} ${url.pathname}`;
    requests.push(line);
    const matching = (stage) => [...rules].find((rule) => rule.stage === stage && rule.pattern.test(line));
    await matching('request')?.act(response);
    if (response.headersSent || response.destroyed) return;
    const { host: _host, ...headers } = request.headers;
    const upstream = forward(url, { method: request.method, headers, agent });
    upstream.on('error', () => response.destroy()).on('response', (answer) => void pass(answer));
    response.on('close', () => response.writableFinished || upstream.destroy());
    request.pipe(upstream);

    async function pass(answer) {
      answer.on('error', () => response.destroy());
      await matching('answer')?.act(response);
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
      if (!isWatch) return;
      const watch = { answer, response };
      watches.add(watch);
      response.on('close', () => watches.delete(watch));
    }
  }

  function addRule(stage, pattern, act) {
    const rule = { stage, pattern, act };
    rules.add(rule);
    return () => void rules.delete(rule);
  }

  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    agent.destroy();
  });

  return {
    config: { name, server: `http://127.0.0.1:${server.address().port}` },
    /** Lines such as `PATCH /api/v1/...` and `WATCH /api/v1/...`, in order. */
    requests,
    writes: (pattern = /./) => requests.filter((line) => !/^(GET|WATCH)/.test(line) && pattern.test(line)),
    openWatches: () => watches.size,
    down() {
      isDown = true;
      server.closeAllConnections();
    },
    up() {
      isDown = false;
    },
    /** Keeps matching requests from the server, or at the stage `answer` their answers from the client. */
    hold(pattern, stage = 'request') {
      const { opened, open } = gate();
      const held = {
        count: 0,
        release() {
          remove();
          open();
        },
      };
      const remove = addRule(stage, pattern, () => {
        held.count++;
        return opened;
      });
      return held;
    },
    /** Answers matching requests itself, until the function that it returns is called. */
    answer: (pattern, code, body) =>
      addRule('request', pattern, (response) =>
        response.writeHead(code, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`),
      ),
    /** Keeps back the events of the watches that are open, until the function that it returns is called. */
    pauseWatches() {
      const paused = [...watches];
      for (const { answer, response } of paused) answer.unpipe(response);
      return () => paused.forEach(({ answer, response }) => answer.pipe(response));
    },
    /** Ends the open watches as the server does when their history is gone. */
    expireWatches() {
      for (const { answer, response } of watches) {
        answer.unpipe(response);
        response.end(`${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410 } })}\n`);
        answer.destroy();
      }
    },
  };
}

/** A promise that a test resolves when it chooses. */
export function gate() {
  let open;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}
