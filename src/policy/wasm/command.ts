import type { Host } from '../guest.ts';
import { callHost, type Invoke } from './kubewarden.ts';
import type { CompiledModule } from './module.ts';
import { Process } from './process.ts';
import { wasiImports } from './wasi.ts';

/** Runs a WASI program once for each operation, with the JSON on its stdin and stdout. */
export function commandInvoker(compiled: CompiledModule, host: Host): Invoke {
  const idle = new Process([]);
  let running = idle;
  const hostModule = {
    // Unlike in waPC, 0 is success.
    call(...args: number[]): number {
      const { ok, reply } = callHost(host, running.instance, args);
      running.stdin.push(reply);
      return Number(!ok);
    },
  };
  const imports = {
    ...wasiImports(compiled.module, () => running),
    host: hostModule,
    'kubewarden:javy/host': hostModule,
  };

  return (operation, payload) => {
    running = new Process(['policy.wasm', operation.replace('_', '-')]);
    running.stdin.push(Buffer.from(payload));
    try {
      running.start(compiled, imports);
      running.run('_start');
      if (running.stderr) host.log('debug', running.stderr);
      return Buffer.concat(running.stdout).toString();
    } catch (error) {
      throw running.explain(error);
    } finally {
      running = idle;
    }
  };
}
