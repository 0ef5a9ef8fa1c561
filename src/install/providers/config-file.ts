import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { DetailedError } from '../../kube/errors.ts';
import { isRecord } from '../../kube/json.ts';
import { ManifestError, parseDocuments } from '../../kube/yaml.ts';
import { identify, nameProblem, PROVIDER_TYPES } from './identity.ts';
import type { TextFile } from './text-file.ts';
import { isVersion } from './versions.ts';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

const duration = z
  .string()
  .regex(/^(\d+(\.\d+)?(ms|s|m|h))+$/, 'expected a duration such as 90s or 10m')
  .transform((text) =>
    [...text.matchAll(/([\d.]+)([a-z]+)/g)].reduce(
      (sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0),
      0,
    ),
  );

const provider = z
  .strictObject({
    name: z.string(),
    type: z.enum(PROVIDER_TYPES.map(({ type }) => type)),
    url: z.string().min(1),
  })
  .transform(({ name, type, url }) => ({ ...identify(type, name), url }))
  .superRefine((id, context) => {
    const problem = nameProblem(id);
    if (problem) context.addIssue({ code: 'custom', path: ['name'], message: problem });
  });

const imageOverride = z.strictObject({ repository: z.string(), name: z.string(), tag: z.string() }).partial();

const settings = z.object({
  providers: z.array(provider).default([]),
  'cert-manager': z
    .strictObject({
      url: z.string(),
      version: z.string().refine(isVersion, 'expected a version such as v1.2.3'),
      timeout: duration,
      externallyProvisioned: z.stringbool(),
    })
    .partial()
    .default({}),
  images: z.record(z.string(), imageOverride).default({}),
  overridesFolder: z.string().optional(),
});

export type ImageOverride = z.output<typeof imageOverride>;
export type ConfigFile = z.output<typeof settings> & { variables: Map<string, string> };

/** clusterctl takes `github-token` in its file for `GITHUB_TOKEN`. */
export function variableKey(name: string): string {
  return name.toUpperCase().replaceAll('-', '_');
}

/** Reads a clusterctl.yaml. No message quotes a value. */
export function parseConfigFile(file: TextFile): ConfigFile {
  const known: Record<string, unknown> = {};
  const variables = new Map<string, string>();
  const problems: string[] = [];
  for (const [key, value] of entriesOf(file)) {
    const setting = Object.keys(settings.shape).find((name) => variableKey(name) === variableKey(key));
    if (setting) known[setting] = value;
    else if (typeof value === 'string') variables.set(variableKey(key), value);
    else problems.push(`${key}: there is no such setting; if it is a variable, quote its value`);
  }
  const { data, error } = settings.safeParse(known);
  problems.push(...(error?.issues ?? []).map(({ path, message }) => `${path.join('.')}: ${message}`));
  if (!data || problems.length > 0) throw new DetailedError(`Cannot use ${file.source}`, problems);
  return { ...data, variables };
}

/** The keys that have a value, with each scalar as it is written: `1.30` must not become `1.3`. */
function entriesOf({ text, source }: TextFile): [string, unknown][] {
  // This reading enforces the limits and reports mistakes; the next one keeps the spelling.
  const [first, second] = parseDocuments(text, source);
  if (!first) return [];
  const typed = first.value;
  if (second) throw new ManifestError(`${source}:${second.line}: expected one document; join them`);
  if (!isRecord(typed)) {
    throw new ManifestError(`${source}:${first.line}: expected lines such as NAME: value`);
  }
  const written = parseAllDocuments(text, { schema: 'failsafe', merge: true, uniqueKeys: false })
    .map((document): unknown => document.toJS({ maxAliasCount: -1 }))
    .find(isRecord);
  return Object.entries(written ?? {}).filter(([key]) => typed[key] !== null);
}
