import { messageOf } from '../../kube/errors.ts';
import { compileModule, type CompiledModule } from '../wasm/module.ts';
import { ModuleError } from '../wasm/sections.ts';
import type { Access } from './access.ts';
import { download } from './download.ts';
import { parseReference } from './reference.ts';
import { digestOf, Repository } from './registry.ts';
import { signaturesOf } from './signatures.ts';
import { MODULE_LIMIT_BYTES, readModuleFile, type Store } from './store.ts';
import type { Verification } from './verification.ts';

const WASM_LAYERS = ['application/vnd.wasm.content.layer.v1+wasm', 'application/wasm'];

export interface ModulesOptions {
  /** Throws if the files that it comes from cannot be used. */
  access: () => Access;
  /** With this, a module runs only if its registry shows the signatures now. */
  verification: Verification | undefined;
  store: Store | undefined;
  memoryBytes: number;
  signal: AbortSignal;
}

/** Turns addresses into compiled modules. Policies that name the same bytes share one. */
export class Modules {
  readonly #options: ModulesOptions;
  readonly #underWay = new Map<string, Promise<CompiledModule>>();
  /** By digest, for as long as a policy uses it. */
  readonly #compiled = new Map<string, WeakRef<CompiledModule>>();

  constructor(options: ModulesOptions) {
    this.#options = options;
  }

  get(address: string): Promise<CompiledModule> {
    let getting = this.#underWay.get(address);
    if (!getting) {
      getting = this.#load(address).finally(() => this.#underWay.delete(address));
      this.#underWay.set(address, getting);
    }
    return getting;
  }

  async #load(address: string): Promise<CompiledModule> {
    const { store, verification, memoryBytes } = this.#options;
    // An address may hold a password, or a signed query.
    const shown = address.replace(/\/\/[^/]*@/, '//').replace(/\?.*/, '');
    try {
      const stored = verification || isMoving(address) ? undefined : await store?.byAddress(address);
      const bytes = stored ?? (await this.#fetch(address));
      const digest = digestOf(bytes);
      const compiled = this.#compiled.get(digest)?.deref() ?? (await compileModule(bytes, memoryBytes));
      this.#compiled.set(digest, new WeakRef(compiled));
      if (!stored && !address.startsWith('file://')) await store?.keep(address, bytes);
      return compiled;
    } catch (cause) {
      const problem =
        cause instanceof ModuleError ? `The module ${shown}` : `Cannot get the module ${shown}:`;
      throw new Error(`${problem} ${messageOf(cause)}`, { cause });
    }
  }

  async #fetch(address: string): Promise<Buffer> {
    const { access, signal, verification } = this.#options;
    const [, scheme = 'registry', rest = ''] = /^(?:([a-z\d+.-]+):\/\/)?(.*)$/is.exec(address) ?? [];
    if (scheme === 'registry') return this.#pull(rest);
    if (verification) throw new ModuleError('cannot be verified: only a registry holds signatures');
    if (scheme === 'file') return readModuleFile(decodeURIComponent(rest));
    if (scheme !== 'https' && scheme !== 'http') {
      throw new Error('its scheme is none of registry, https, http and file');
    }
    const url = new URL(address);
    const login = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
    const authorization = url.username ? `Basic ${Buffer.from(login).toString('base64')}` : undefined;
    const { status, body } = await download(url, {
      access: access(),
      signal,
      authorization,
      limitBytes: MODULE_LIMIT_BYTES,
    });
    if (status !== 200) throw new Error(`${url.host} answered HTTP ${status}`);
    return body;
  }

  async #pull(reference: string): Promise<Buffer> {
    const { access, signal, verification, store } = this.#options;
    const repository = new Repository(parseReference(reference), access(), signal);
    const { digest, content } = await repository.manifest();
    if (verification) {
      const signatures = await signaturesOf(repository, digest);
      try {
        verification(signatures);
      } catch (cause) {
        throw new ModuleError(`cannot be verified: ${messageOf(cause)}`, { cause });
      }
    }
    const layer = content.layers?.find(({ mediaType = '' }) => WASM_LAYERS.includes(mediaType));
    if (!layer) throw new ModuleError('has no WebAssembly layer; it may be a container image');
    return (await store?.byDigest(layer.digest)) ?? repository.blob(layer, MODULE_LIMIT_BYTES);
  }
}

/** Whether an address is expected to give something else from one day to the next. */
function isMoving(address: string): boolean {
  if (/^https?:\/\//.test(address)) return false;
  return address.startsWith('file://') || !/[:@][^/]*$/.test(address) || address.endsWith(':latest');
}
