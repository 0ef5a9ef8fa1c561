import {
  constants,
  PerformanceObserver,
  type NodeGCPerformanceDetail,
  type PerformanceEntry,
} from 'node:perf_hooks';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';

type Collection = PerformanceEntry & { detail: NodeGCPerformanceDetail };

// On a machine with plenty of memory, V8 lets the heap reach four times what is alive, and the young generation
// 48 MiB on Node 20 and 192 MiB on Node 24. In a burst, that is most of a controller's memory.
const OLD_GENERATION_GROWTH_PERCENT = 50;
const ENOUGH_FOR_NEW_OBJECTS = 6 * 1024 * 1024;
// V8 sweeps up young buffers when it has 32 MiB of them.
const ROOM_FOR_BUFFERS = 64 * 1024 * 1024;
const THRASHING_INTERVAL_MS = 500;

/**
 * Has V8 collect garbage sooner, so that memory follows what is alive. It sets no limit: a large fleet gets the
 * heap that it needs. What the user has set with Node's own flags is left alone.
 */
export function keepHeapSmall({ carriesStreams = false } = {}): void {
  const given = [...process.execArgv, process.env.NODE_OPTIONS].join(' ').replaceAll('_', '-');
  if (!given.includes('--heap-growing-percent')) {
    setFlagsFromString(`--heap-growing-percent=${OLD_GENERATION_GROWTH_PERCENT}`);
    if (carriesStreams) makeRoomForBuffers();
  }
  if (!given.includes('semi-space')) holdYoungGeneration();
}

/**
 * Leaves WebAssembly to V8's baseline compiler. The optimising one takes hundreds of MiB for a few dozen modules of
 * TinyGo's, and a policy that starts afresh for each request gains little from it.
 */
export function keepWasmSmall(): void {
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
}

/**
 * Buffers count towards the old generation's limit even while they are young. So streams that pass through a small
 * heap set off one full collection after another, which takes two fifths of the process's time.
 */
function makeRoomForBuffers(): void {
  let collectedAt = -Infinity;
  new PerformanceObserver((list) => {
    for (const { startTime, detail } of list.getEntries() as Collection[]) {
      if (detail.kind !== constants.NODE_PERFORMANCE_GC_MAJOR) continue;
      const isThrashing = startTime - collectedAt < THRASHING_INTERVAL_MS;
      const roomy = Math.round((100 * ROOM_FOR_BUFFERS) / getHeapStatistics().used_heap_size);
      setFlagsFromString(
        `--heap-growing-percent=${Math.max(OLD_GENERATION_GROWTH_PERCENT, isThrashing ? roomy : 0)}`,
      );
      collectedAt = startTime;
    }
  }).observe({ entryTypes: ['gc'] });
}

/**
 * V8 reads `--max-semi-space-size` only before our code runs, but the growth factor each time it grows. That
 * cannot just stay at 1: an idle process's young generation shrinks, and would be too small for the next burst.
 */
function holdYoungGeneration(): void {
  let factor: number | undefined;
  function adjust(): void {
    const wanted = roomForNewObjects() < ENOUGH_FOR_NEW_OBJECTS ? 2 : 1;
    if (wanted !== factor) setFlagsFromString(`--semi-space-growth-factor=${wanted}`);
    factor = wanted;
  }
  adjust();
  new PerformanceObserver(adjust).observe({ entryTypes: ['gc'] });
}

function roomForNewObjects(): number {
  const space = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
  return space ? space.space_used_size + space.space_available_size : 0;
}
