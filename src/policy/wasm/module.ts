import { messageOf } from '../../kube/errors.ts';
import { isRecord } from '../../kube/json.ts';
import { confine, type Confined } from './confine.ts';
import { customSection, ModuleError, readSections, writeSections, type Section } from './sections.ts';

const METADATA = 'io.kubewarden.metadata';

/** Each mode, and the export by which it is entered. */
const ENTRIES = {
  'kubewarden-wapc': '__guest_call',
  opa: 'opa_eval_ctx_new',
  gatekeeper: 'opa_eval_ctx_new',
  wasi: '_start',
};

/** `rego` is OPA or Gatekeeper, for a module that does not say which. */
export type ExecutionMode = keyof typeof ENTRIES | 'rego';

/** Workers share one. */
export interface CompiledModule extends Pick<Confined, 'importedMemory'> {
  module: WebAssembly.Module;
  mode: ExecutionMode;
}

/** Throws `ModuleError`. */
export async function compileModule(bytes: Uint8Array, memoryBytes: number): Promise<CompiledModule> {
  const all = readSections(bytes);
  const declared = declaredMode(all);
  const { sections, importedMemory } = confine(all, memoryBytes);
  const module = await WebAssembly.compile(writeSections(sections)).catch((cause: unknown) => {
    throw new ModuleError(`is not valid WebAssembly: ${messageOf(cause)}`, { cause });
  });

  const exports = new Set(WebAssembly.Module.exports(module).map(({ name }) => name));
  const modes = declared ? [declared] : (Object.keys(ENTRIES) as (keyof typeof ENTRIES)[]);
  const mode = modes.find((candidate) => exports.has(ENTRIES[candidate]));
  if (!mode) {
    const entries = new Set(modes.map((candidate) => ENTRIES[candidate]));
    throw new ModuleError(`is no policy, or is cut short: it does not export ${[...entries].join(' or ')}`);
  }
  if (!importedMemory && !exports.has('memory')) throw new ModuleError('does not export its memory');
  return { module, importedMemory, mode: !declared && mode === 'opa' ? 'rego' : mode };
}

function declaredMode(sections: Section[]): keyof typeof ENTRIES | undefined {
  const content = customSection(sections, METADATA);
  if (!content) return undefined;
  const { executionMode = 'kubewarden-wapc', protocolVersion } = parseMetadata(content);
  if (typeof executionMode !== 'string' || !Object.hasOwn(ENTRIES, executionMode)) {
    throw new ModuleError(`has an executionMode other than ${Object.keys(ENTRIES).join(', ')}`);
  }
  if (executionMode === 'kubewarden-wapc' && protocolVersion !== 'v1') {
    throw new ModuleError('has a protocolVersion other than v1');
  }
  return executionMode as keyof typeof ENTRIES;
}

function parseMetadata(content: Uint8Array): Record<string, unknown> {
  try {
    const metadata: unknown = JSON.parse(Buffer.from(content).toString());
    if (isRecord(metadata)) return metadata;
  } catch (cause) {
    throw new ModuleError(`has a section ${METADATA} that is not JSON`, { cause });
  }
  throw new ModuleError(`has a section ${METADATA} that is not an object`);
}
