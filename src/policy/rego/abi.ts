import { parseJson, stringifyJson } from '../../kube/json.ts';
import { Instance } from '../wasm/instance.ts';
import type { CompiledModule } from '../wasm/module.ts';

/** A function that OPA leaves to its host. Giving undefined, or throwing, makes the expression undefined. */
export type Builtin = (...args: never[]) => unknown;

/** A module that OPA compiled, by version 1 of its ABI. */
export class RegoModule {
  readonly #compiled: CompiledModule;
  readonly #imports: WebAssembly.Imports;
  readonly #builtins = new Map<number, Builtin>();
  #running: Instance | undefined;
  /** Such as `policy/violation`. */
  readonly entrypoint: string;

  constructor(compiled: CompiledModule, builtins: Record<string, Builtin>, print: (text: string) => void) {
    const builtin = (id: number, _context: number, ...args: number[]): number => this.#callBuiltin(id, args);
    this.#compiled = compiled;
    this.#imports = {
      env: {
        ...Object.fromEntries([0, 1, 2, 3, 4].map((arity) => [`opa_builtin${arity}`, builtin])),
        opa_println: (at: number) => print(this.#instance.textAt(at)),
        opa_abort: (at: number) => {
          throw new Error(this.#instance.textAt(at));
        },
      },
    };

    const [needed = {}, entrypoints = {}] = this.#withInstance((instance) =>
      ['builtins', 'entrypoints'].map((name) => this.#dump(instance.call(name)) as Record<string, number>),
    );
    const missing = Object.keys(needed).filter((name) => !Object.hasOwn(builtins, name));
    if (missing.length > 0) {
      throw new Error(`The module needs Rego functions that are not provided: ${missing.join(', ')}`);
    }
    for (const [name, id] of Object.entries(needed)) this.#builtins.set(id, builtins[name] as Builtin);
    this.entrypoint = Object.keys(entrypoints).find((name) => entrypoints[name] === 0) ?? '';
  }

  /** The value of its first entrypoint, in a fresh instance. */
  evaluate(input: unknown, data: unknown): unknown {
    return this.#withInstance((instance) => {
      const context = instance.call('opa_eval_ctx_new');
      instance.call('opa_eval_ctx_set_input', context, this.#load(input));
      instance.call('opa_eval_ctx_set_data', context, this.#load(data));
      instance.call('eval', context);
      const [first] = this.#dump(instance.call('opa_eval_ctx_get_result', context)) as { result?: unknown }[];
      return first?.result;
    });
  }

  get #instance(): Instance {
    if (!this.#running) throw new Error('The module called its host too early');
    return this.#running;
  }

  #withInstance<T>(use: (instance: Instance) => T): T {
    try {
      return use((this.#running = new Instance(this.#compiled, this.#imports)));
    } finally {
      this.#running = undefined;
    }
  }

  #callBuiltin(id: number, addresses: number[]): number {
    const args = addresses.map((address) => this.#dump(address));
    const result = attempt(() => this.#builtins.get(id)?.(...(args as never[])));
    return result === undefined ? 0 : this.#load(result);
  }

  #load(value: unknown): number {
    const json = Buffer.from(stringifyJson(value));
    const at = this.#instance.call('opa_malloc', json.length);
    this.#instance.write(at, json);
    const parsed = this.#instance.call('opa_json_parse', at, json.length);
    if (parsed === 0) throw new Error('The module cannot read its input');
    return parsed;
  }

  #dump(address: number): unknown {
    return parseJson(this.#instance.textAt(this.#instance.call('opa_json_dump', address)));
  }
}

/** As in OPA, a function that is given what it cannot use fails its rule, and not the query. */
export function attempt<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
