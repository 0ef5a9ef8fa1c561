import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { compareText, isRecord, stringifyJson, valueAt, without } from '../../kube/json.ts';
import { ANNOTATIONS } from '../lifecycle/keys.ts';
import type { Entry } from './remainder.ts';
import type { Version } from './table.ts';

const KEY = ANNOTATIONS.conversionData;
/** The API server's limit on all annotations together. Over it, conversion fails, and with it every list. */
const ALL_BYTES = 256 * 1024;
const OWN_BYTES = 32 * 1024;
/** No kind has as many fields that differ. It bounds the work that an edited annotation can cause. */
const MOST_ENTRIES = 100;

/** What an object carries for the other version. Nothing if the annotation is damaged, or is upstream's. */
export function entriesFor(version: Version, { annotations }: ObjectMeta): Entry[] {
  const entries = valueAt(parsed(annotations?.[KEY]), version);
  if (!Array.isArray(entries)) return [];
  return entries
    .slice(0, MOST_ENTRIES)
    .filter((entry): entry is Entry => isRecord(entry) && typeof entry.path === 'string');
}

/** If there is no room for all entries, those of the status go first, and then the largest. */
export function withEntries<T extends ObjectMeta>(metadata: T, version: Version, entries: Entry[]): T {
  const others = without(metadata.annotations ?? {}, [KEY]);
  const taken = Buffer.byteLength([KEY, ...Object.entries(others).flat()].join(''));
  let room = Math.min(OWN_BYTES, ALL_BYTES - taken) - `{"${version}":[]}`.length;
  const kept = entries
    .map((entry) => ({ path: entry.path, text: sortedJson(entry) }))
    .toSorted((left, right) => isOfStatus(left) - isOfStatus(right) || left.text.length - right.text.length)
    .filter(({ text }) => (room -= Buffer.byteLength(text) + 1) >= 0)
    .toSorted((left, right) => compareText(left.path, right.path))
    .map(({ text }) => text);
  const annotations = { ...others, ...(kept.length > 0 && { [KEY]: `{"${version}":[${kept.join()}]}` }) };
  return {
    ...without(metadata, ['annotations']),
    ...(Object.keys(annotations).length > 0 && { annotations }),
  };
}

function isOfStatus({ path }: { path: string }): number {
  return Number(path.startsWith('status'));
}

/** The same entry must give the same text, or a write that changes nothing would be stored. */
function sortedJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join()}]`;
  if (!isRecord(value)) return stringifyJson(value ?? null);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys
    .toSorted()
    .map((key) => `${JSON.stringify(key)}:${sortedJson(value[key])}`)
    .join()}}`;
}

function parsed(text: string | undefined): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
