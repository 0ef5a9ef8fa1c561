import { setTimeout as sleep } from 'node:timers/promises';

export const MIB = 1024 * 1024;
/** A connection's first byte tells the target what to be. */
export const MODES = { echo: 'e', source: 's', sink: 'k' };

const BLOCK = Buffer.alloc(256 * 1024, 1);
const MESSAGE = Buffer.alloc(128, 1);
const BLOCKED_AFTER_MS = 3000;

/** Writes for as long as the socket takes it. */
export function flood(socket) {
  const write = () => {
    while (socket.writable && socket.write(BLOCK));
  };
  socket.on('drain', write);
  write();
}

export async function openAs(way, mode) {
  const socket = await way.open();
  socket.write(mode);
  return socket;
}

/** One stream's MiB, counted where they arrive. `around` wraps the part that counts, after a warm-up. */
export async function transfer(way, direction, seconds, around = (work) => work()) {
  const isUpload = direction === 'upload';
  const socket = await openAs(way, isUpload ? MODES.sink : MODES.source);
  let mebibytes = 0;
  // The sink answers each MiB with a byte.
  socket.on('data', ({ length }) => (mebibytes += isUpload ? length : length / MIB)).resume();
  if (isUpload) flood(socket);
  await sleep(1000);
  const result = await around(async () => {
    const [before, startedAt] = [mebibytes, performance.now()];
    await sleep(seconds * 1000);
    const moved = mebibytes - before;
    return { moved, rate: moved / ((performance.now() - startedAt) / 1000) };
  });
  socket.destroy();
  return result;
}

/** The percentiles of 128-byte round trips on an echoing connection, in ms. Infinite if one never returns. */
export async function roundTrips(socket, seconds) {
  const times = [];
  let [awaited, onEcho] = [0];
  const onData = ({ length }) => (awaited -= length) === 0 && onEcho(true);
  const watchdog = setTimeout(() => onEcho(false), BLOCKED_AFTER_MS);
  socket.on('data', onData).resume();
  try {
    for (const end = performance.now() + seconds * 1000; performance.now() < end; watchdog.refresh()) {
      const startedAt = performance.now();
      awaited = MESSAGE.length;
      socket.write(MESSAGE);
      if (!(await new Promise((resolve) => (onEcho = resolve)))) return { p50: Infinity, p99: Infinity };
      times.push(performance.now() - startedAt);
    }
  } finally {
    clearTimeout(watchdog);
    socket.off('data', onData);
  }
  times.sort((a, b) => a - b);
  return { p50: times[Math.floor(times.length * 0.5)], p99: times[Math.floor(times.length * 0.99)] };
}

/** Opens downloads that are never read. Gives how many were opened: a dial may be refused, or hang. */
export async function stall(way, count) {
  const dials = Array.from({ length: count }, () =>
    Promise.race([
      openAs(way, MODES.source).then(
        (socket) => socket.pause(),
        () => undefined,
      ),
      sleep(10 * BLOCKED_AFTER_MS, undefined, { ref: false }),
    ]),
  );
  return (await Promise.all(dials)).filter(Boolean).length;
}

/** Connections a second, one after another, each with one round trip. */
export async function connectionRate(way, seconds) {
  const startedAt = performance.now();
  let count = 0;
  for (; performance.now() < startedAt + seconds * 1000; count++) {
    const socket = await openAs(way, `${MODES.echo}.`);
    await new Promise((resolve) => socket.once('data', resolve).once('close', resolve).resume());
    socket.end();
  }
  return count / ((performance.now() - startedAt) / 1000);
}
