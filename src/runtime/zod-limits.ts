import type { z } from 'zod';

const IN_CEL = "state it in CEL with .meta({ 'x-kubernetes-validations': [...] })";
const RUNS_CODE = `a refinement or transform cannot run in the API server; ${IN_CEL}`;

/**
 * Throws, with the path, at the first part of a schema that a CRD cannot enforce. It reads the zod schema
 * itself because most of these leave no trace in the JSON Schema.
 */
export function refuseUnenforceable(
  schema: z.core.$ZodType,
  where: string,
  ancestors: readonly z.core.$ZodType[] = [],
): void {
  const problem = ancestors.includes(schema)
    ? 'a CRD cannot be recursive; use z.unknown() for the nested part'
    : problemOf(schema);
  if (problem) throw new TypeError(`${where}: ${problem}`);
  for (const [step, part] of partsOf(schema)) refuseUnenforceable(part, where + step, [...ancestors, schema]);
}

function problemOf(schema: z.core.$ZodType): string | undefined {
  const definition = definitionOf(schema);
  const checks = (definition.checks ?? []).map(({ _zod: { def } }) => def);
  if (checks.some(({ check }) => check === 'custom' || check === 'overwrite')) return RUNS_CODE;
  if (checks.some((check) => 'pattern' in check && hasFlags(check.pattern))) {
    return "a CRD's pattern has no flags; spell the cases out";
  }
  switch (definition.type) {
    case 'pipe':
    case 'transform':
    case 'catch':
    case 'custom':
      return RUNS_CODE;
    case 'record': {
      const key = definitionOf(definition.keyType);
      const isFree = key.type === 'string' && !key.checks?.length && !('format' in key);
      return isFree ? undefined : `a CRD cannot limit a record's keys; use z.string() and ${IN_CEL}`;
    }
    case 'tuple':
    case 'intersection':
    case 'bigint':
    case 'date':
    case 'map':
    case 'set':
    case 'symbol':
    case 'undefined':
    case 'void':
    case 'nan':
    case 'file':
      return `a CRD cannot express z.${definition.type}()`;
    default:
      return undefined;
  }
}

/** The schemas within one, each with what it adds to the path. */
function partsOf(schema: z.core.$ZodType): [string, z.core.$ZodType][] {
  const definition = definitionOf(schema);
  switch (definition.type) {
    case 'object':
      return Object.entries({ ...definition.shape, '*': definition.catchall }).flatMap(([name, field]) =>
        field ? [[`.${name}`, field]] : [],
      );
    case 'array':
      return [['[]', definition.element]];
    case 'record':
      return [['.*', definition.valueType]];
    case 'union':
      return definition.options.map((option) => ['', option]);
    case 'lazy':
      return [['', definition.getter()]];
    default:
      return 'innerType' in definition ? [['', definition.innerType]] : [];
  }
}

function definitionOf(schema: z.core.$ZodType): z.core.$ZodTypes['_zod']['def'] {
  const { _zod: internals } = schema as z.core.$ZodTypes;
  return internals.def;
}

function hasFlags(pattern: unknown): boolean {
  return pattern instanceof RegExp && /[ims]/.test(pattern.flags);
}
