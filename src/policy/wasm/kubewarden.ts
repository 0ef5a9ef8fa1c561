import { messageOf } from '../../kube/errors.ts';
import { isRecord, parseJson, stringifyJson, valueAt } from '../../kube/json.ts';
import type { Answer, Guest, Host } from '../guest.ts';
import type { Instance } from './instance.ts';

// What the waPC and WASI modes share: the JSON that goes in and comes out, and host calls.

/** Runs one operation in a fresh instance, and gives what that answered. */
export type Invoke = (operation: 'validate' | 'validate_settings', payload: string) => string;

export function kubewardenGuest(invoke: Invoke, settings: unknown): Guest {
  const settingsJson = stringifyJson(settings);
  return {
    checkSettings() {
      const { valid, message } = objectIn(invoke('validate_settings', settingsJson));
      if (valid === true) return;
      throw new Error(
        `The settings are not valid: ${typeof message === 'string' ? message : 'the module does not say why'}`,
      );
    },
    evaluate(request) {
      const answer = objectIn(
        invoke('validate', `{"request":${stringifyJson(request)},"settings":${settingsJson}}`),
      );
      return { ...answer, patch: undefined } as Answer;
    },
  };
}

/** Takes the address and the length of four things: the binding, a namespace, an operation and the payload. */
export function callHost(host: Host, instance: Instance, args: number[]): { ok: boolean; reply: Buffer } {
  const [binding, namespace, operation, payload = ''] = [0, 2, 4, 6].map((index) =>
    instance.text(args[index] ?? 0, args[index + 1] ?? 0),
  );
  try {
    if (binding !== 'kubewarden') throw new Error(`unknown binding: ${binding}`);
    const capability = `${namespace}/${operation}`;
    if (capability !== 'tracing/log') return { ok: true, reply: Buffer.from(host.call(capability, payload)) };
    host.log(String(valueAt(parseJson(payload), 'level')), payload);
    return { ok: true, reply: Buffer.alloc(0) };
  } catch (error) {
    return { ok: false, reply: Buffer.from(messageOf(error)) };
  }
}

function objectIn(text: string): Record<string, unknown> {
  try {
    const value = parseJson(text);
    if (isRecord(value)) return value;
  } catch (cause) {
    throw new Error('The module answered with something other than JSON', { cause });
  }
  throw new Error('The module answered with something other than an object');
}
