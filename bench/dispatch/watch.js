import { EventEmitter, once } from 'node:events';

/** The longest wait for anything. */
export const LIMIT_MS = 60 * 60_000;

/** An open watch, whose `until` resolves when that many distinct objects have passed a test from now on. */
export async function watch(client, kind, options) {
  const events = new EventEmitter();
  const stopped = new AbortController();
  async function follow() {
    for await (const event of client.watch(kind, { ...options, signal: stopped.signal })) {
      if (event.type === 'alive') events.emit('open');
      for (const object of event.items ?? [event.object ?? []].flat()) events.emit('object', object);
    }
  }
  follow().catch((error) => events.emit('error', error));
  await once(events, 'open');
  const until = (count, passes = () => true) =>
    new Promise((resolve, reject) => {
      const seen = new Set();
      const limit = setTimeout(
        () => reject(new Error(`${client.name} showed ${seen.size} of ${count} objects`)),
        LIMIT_MS,
      ).unref();
      events.on('object', function look(object) {
        if (!passes(object) || seen.add(object.metadata.name).size < count) return;
        clearTimeout(limit);
        events.off('object', look);
        resolve();
      });
    });
  return { until, each: (look) => void events.on('object', look), stop: () => stopped.abort() };
}

/** The same watch on several clusters. Its `until` waits for all of them. */
export async function watchEach(clients, kind, options) {
  const watches = await Promise.all(clients.map((client) => watch(client, kind, options)));
  return {
    until: (count, passes) => Promise.all(watches.map((each) => each.until(count, passes))),
    stop() {
      for (const each of watches) each.stop();
    },
  };
}
