import { randomFillSync } from 'node:crypto';
import { Exit, type Process } from './process.ts';

// WASI preview 1 for a program that has no files, no environment and no sockets.

const WASI = 'wasi_snapshot_preview1';
const ERRNO = { success: 0, badDescriptor: 8, notImplemented: 52 };
const CHARACTER_DEVICE = 2;
const SUBSCRIPTION_BYTES = 48;
const EVENT_BYTES = 32;

const refusal = (name: string) => (): number =>
  /^(fd|path|sock)_/.test(name) ? ERRNO.badDescriptor : ERRNO.notImplemented;

/** The imports that a module asks of WASI. `current` gives the process that is running. */
export function wasiImports(module: WebAssembly.Module, current: () => Process): WebAssembly.Imports {
  const known = functions(current);
  const asked = WebAssembly.Module.imports(module).filter((entry) => entry.module === WASI);
  const provided = asked.map(({ name }) => {
    const call = Object.hasOwn(known, name)
      ? (known[name] as (...args: unknown[]) => unknown)
      : refusal(name);
    return [name, (...args: unknown[]) => call(...args) ?? ERRNO.success];
  });
  return { [WASI]: Object.fromEntries(provided) as Record<string, unknown> };
}

function functions(current: () => Process): Record<string, (...args: never[]) => number | void> {
  const store = (address: number, value: number): void =>
    current().instance.view.setUint32(address, value, true);
  const storeTime = (address: number, value: bigint): void =>
    current().instance.view.setBigUint64(address, value, true);
  const argumentBytes = (): Buffer[] => current().args.map((argument) => Buffer.from(`${argument}\0`));

  /** Hands each buffer of an iovec list to `move`, and stores how many bytes that moved in all. */
  function transfer(list: number, count: number, totalAt: number, move: (window: Buffer) => number): void {
    const { instance } = current();
    const { view } = instance;
    let total = 0;
    for (let at = list; at < list + count * 8; at += 8) {
      const length = view.getUint32(at + 4, true);
      if (length > 0) total += move(instance.bytes(view.getUint32(at, true), length));
    }
    store(totalAt, total);
  }

  return {
    args_sizes_get(countAt: number, sizeAt: number) {
      store(countAt, current().args.length);
      store(sizeAt, Buffer.concat(argumentBytes()).length);
    },
    args_get(pointersAt: number, textAt: number) {
      for (const [index, argument] of argumentBytes().entries()) {
        store(pointersAt + index * 4, textAt);
        current().instance.write(textAt, argument);
        textAt += argument.length;
      }
    },
    environ_sizes_get(countAt: number, sizeAt: number) {
      store(countAt, 0);
      store(sizeAt, 0);
    },
    environ_get: () => ERRNO.success,
    sched_yield: () => ERRNO.success,
    clock_res_get: (_clock: number, at: number) => storeTime(at, 1_000_000n),
    clock_time_get: (clock: number, _precision: bigint, at: number) => storeTime(at, nanoseconds(clock)),
    random_get: (at: number, length: number) => void randomFillSync(current().instance.bytes(at, length)),
    proc_exit(status: number) {
      throw new Exit(status);
    },
    fd_fdstat_get(descriptor: number, at: number) {
      if (descriptor >>> 0 > 2) return ERRNO.badDescriptor;
      current().instance.bytes(at, 24).fill(0).writeUInt8(CHARACTER_DEVICE);
      return ERRNO.success;
    },
    fd_read(descriptor: number, list: number, count: number, totalAt: number) {
      if (descriptor !== 0) return ERRNO.badDescriptor;
      return transfer(list, count, totalAt, (window) => current().read(window));
    },
    fd_write(descriptor: number, list: number, count: number, totalAt: number) {
      if (descriptor !== 1 && descriptor !== 2) return ERRNO.badDescriptor;
      return transfer(list, count, totalAt, (window) => {
        current().write(descriptor, window);
        return window.length;
      });
    },
    // Everything is ready at once, timers too. A runtime that sleeps reads the clock again, and the deadline bounds that.
    poll_oneoff(subscriptionsAt: number, eventsAt: number, count: number, countAt: number) {
      const { instance } = current();
      for (let index = 0; index < count; index++) {
        const subscription = instance.bytes(subscriptionsAt + index * SUBSCRIPTION_BYTES, SUBSCRIPTION_BYTES);
        const [userData, type] = [subscription.readBigUInt64LE(0), subscription.readUInt8(8)];
        const event = instance.bytes(eventsAt + index * EVENT_BYTES, EVENT_BYTES).fill(0);
        event.writeBigUInt64LE(userData, 0);
        event.writeUInt8(type, 10);
      }
      store(countAt, count);
    },
  };
}

function nanoseconds(clock: number): bigint {
  return clock === 0 ? BigInt(Date.now()) * 1_000_000n : process.hrtime.bigint();
}
