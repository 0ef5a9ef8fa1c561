import type { Container } from 'kubernetes-types/core/v1.js';
import { applyPatch, Pointer } from 'rfc6902';
import type { Overriders } from '../../api/policy/override-policy.ts';
import { parseJson, stringifyJson } from '../../kube/json.ts';
import type { UntypedObject } from '../../kube/object.ts';
import { parseDocuments, stringifyYaml } from '../../kube/yaml.ts';
import { podSpecOf } from '../../delivery/pod-spec.ts';
import { overrideImage } from './override-image.ts';

type Entry<Name extends keyof Overriders> = NonNullable<Overriders[Name]>[number];

/** Changes the manifest in place. An error names the path that failed, and never a value, which may be secret. */
export function applyOverriders(manifest: UntypedObject, overriders: Overriders): void {
  for (const entry of overriders.imageOverrider ?? []) overrideImages(manifest, entry);
  for (const entry of overriders.commandOverrider ?? []) overrideList(manifest, 'command', entry);
  for (const entry of overriders.argsOverrider ?? []) overrideList(manifest, 'args', entry);
  for (const entry of overriders.labelsOverrider ?? []) overrideMetadata(manifest, 'labels', entry);
  for (const entry of overriders.annotationsOverrider ?? []) overrideMetadata(manifest, 'annotations', entry);
  for (const entry of overriders.fieldOverrider ?? []) overrideEmbedded(manifest, entry);
  for (const entry of overriders.plaintext ?? []) patch(manifest, entry);
}

function containersOf(manifest: UntypedObject): Container[] {
  const pod = podSpecOf(manifest);
  return [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])];
}

function overrideImages(manifest: UntypedObject, entry: Entry<'imageOverrider'>): void {
  if (entry.predicate) {
    const { path } = entry.predicate;
    return patch(manifest, {
      operator: 'replace',
      path,
      value: overrideImage(textAt(manifest, path), entry),
    });
  }
  for (const container of containersOf(manifest)) {
    container.image = overrideImage(container.image ?? '', entry);
  }
}

function overrideList(
  manifest: UntypedObject,
  field: 'command' | 'args',
  { containerName, operator, value = [] }: Entry<'argsOverrider'>,
): void {
  for (const container of containersOf(manifest).filter(({ name }) => name === containerName)) {
    const before = container[field] ?? [];
    const after = operator === 'add' ? [...before, ...value] : before.filter((item) => !value.includes(item));
    container[field] = after.length > 0 ? after : undefined;
  }
}

/** `replace` and `remove` pass over keys that are not there. */
function overrideMetadata(
  { metadata }: UntypedObject,
  field: 'labels' | 'annotations',
  { operator, value }: Entry<'labelsOverrider'>,
): void {
  const map = new Map(Object.entries(metadata[field] ?? {}));
  for (const [key, text] of Object.entries(value)) {
    if (operator === 'remove') map.delete(key);
    else if (operator === 'add' || map.has(key)) map.set(key, text);
  }
  metadata[field] = Object.fromEntries(map);
}

/** Patches JSON or YAML that stands in a string, and writes it out again: comments and layout are lost. */
function overrideEmbedded(manifest: UntypedObject, { fieldPath, json, yaml }: Entry<'fieldOverrider'>): void {
  const text = textAt(manifest, fieldPath);
  const embedded = json ? readJson(text, fieldPath) : readYaml(text, fieldPath);
  for (const { subPath, ...operation } of json ?? yaml ?? []) {
    patch(embedded, { ...operation, path: subPath });
  }
  patch(manifest, {
    operator: 'replace',
    path: fieldPath,
    value: json ? stringifyJson(embedded) : stringifyYaml(embedded),
  });
}

function readJson(text: string, path: string): unknown {
  try {
    return parseJson(text);
  } catch {
    throw new Error(`${path} does not hold JSON`);
  }
}

function readYaml(text: string, path: string): unknown {
  const [first, second] = parseDocuments(text, path);
  if (second) throw new Error(`${path} holds more than one YAML document`);
  return first?.value ?? {};
}

function textAt(root: unknown, path: string): string {
  const value: unknown = Pointer.fromJSON(path).get(root);
  if (typeof value === 'string') return value;
  throw new Error(value === undefined ? `there is nothing at ${path}` : `${path} is not a string`);
}

function patch(root: unknown, { operator, path, value = null }: Entry<'plaintext'>): void {
  const pointer = Pointer.fromJSON(path);
  const { parent, key } = pointer.evaluate(root) as { parent: unknown; key: string };
  // The library would step over these keys, and take a number that is no index for the nearest one that is.
  const isReserved = pointer.tokens.some((token) =>
    ['__proto__', 'constructor', 'prototype'].includes(token),
  );
  const isIndex = (list: unknown[]): boolean =>
    key === '-' ? operator === 'add' : /^(0|[1-9]\d*)$/.test(key) && Number(key) <= list.length;
  const fits =
    !isReserved && (Array.isArray(parent) ? isIndex(parent) : typeof parent === 'object' && parent !== null);
  if (fits && applyPatch(root, [{ op: operator, path, value: structuredClone(value) }])[0] === null) return;
  throw new Error(`cannot ${operator} ${path}: there is no such path`);
}
