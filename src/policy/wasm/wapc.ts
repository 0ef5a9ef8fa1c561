import type { Host } from '../guest.ts';
import { callHost, type Invoke } from './kubewarden.ts';
import type { CompiledModule } from './module.ts';
import { Process } from './process.ts';
import { wasiImports } from './wasi.ts';

const STARTS = ['_initialize', '_start', 'wapc_init'];
const NOTHING = Buffer.alloc(0);

/** One call into a guest, with the results of its last call out. */
class Call extends Process {
  operation = NOTHING;
  payload = NOTHING;
  response: string | undefined;
  error: string | undefined;
  hostResponse: Buffer = NOTHING;
  hostError: Buffer = NOTHING;
}

/** The host's side of waPC. */
export function wapcInvoker(compiled: CompiledModule, host: Host): Invoke {
  // The imports are made once, since that takes longer than a small policy does.
  let call = new Call([]);
  const imports = {
    ...wasiImports(compiled.module, () => call),
    wapc: {
      __guest_request(operationAt: number, payloadAt: number) {
        call.instance.write(operationAt, call.operation);
        call.instance.write(payloadAt, call.payload);
      },
      __guest_response: (at: number, length: number) => void (call.response = call.instance.text(at, length)),
      __guest_error: (at: number, length: number) => void (call.error = call.instance.text(at, length)),
      __host_call(...args: number[]) {
        const { ok, reply } = callHost(host, call.instance, args);
        [call.hostResponse, call.hostError] = ok ? [reply, NOTHING] : [NOTHING, reply];
        return Number(ok);
      },
      __host_response_len: () => call.hostResponse.length,
      __host_response: (at: number) => call.instance.write(at, call.hostResponse),
      __host_error_len: () => call.hostError.length,
      __host_error: (at: number) => call.instance.write(at, call.hostError),
      __console_log: (at: number, length: number) => host.log('info', call.instance.text(at, length)),
    },
  };

  return (operation, payload) => {
    call.operation = Buffer.from(operation);
    call.payload = Buffer.from(payload);
    try {
      call.start(compiled, imports);
      for (const start of STARTS) if (call.instance.has(start)) call.run(start);
      const succeeded = call.instance.call('__guest_call', call.operation.length, call.payload.length) === 1;
      if (succeeded && call.response !== undefined) return call.response;
      throw new Error(call.error ?? 'The module gave no answer');
    } catch (error) {
      throw call.explain(error);
    } finally {
      call = new Call([]);
    }
  };
}
