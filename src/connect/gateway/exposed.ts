import { isMap, isScalar, isSeq, visit, type ParsedNode } from 'yaml';
import { messageOf } from '../../kube/errors.ts';
import { Input } from '../../kube/input.ts';
import { compareText, isRecord } from '../../kube/json.ts';
import type { ConfigMap } from '../../kube/kinds.ts';
import { resolvePlain } from '../../kube/yaml-scalars.ts';
import { parseTrees } from '../../kube/yaml-syntax.ts';
import { ValueReader } from '../../kube/yaml-values.ts';
import type { ExposedService } from './ends.ts';
import { DNS_LABEL, isPort } from './names.ts';

/** The name of the ConfigMap that lists them. */
export const EXPOSED_SERVICES = 'cluster-proxy-exposed-services';

/** How many entries count. Each travels to every member, in the agent's settings and in its role. */
export const EXPOSED_LIMIT = 256;

const PROBLEM_LIMIT = 10;
const FIELDS = ['namespace', 'service', 'port', 'protocol'];

/** One entry of a list, not yet checked. */
interface Item {
  place: string;
  value: unknown;
  repeatsField: boolean;
}

/**
 * Reads the ConfigMap, in which every key holds a YAML list. A bad key or entry is named in `problems` and exposes
 * nothing. The entries come sorted, each once.
 */
export function parseExposedServices(configMap: Pick<ConfigMap, 'data' | 'binaryData'> | undefined): {
  services: ExposedService[];
  problems: string[];
} {
  const found = new Map<string, ExposedService>();
  const problems: string[] = [];
  // kubectl puts a file that is not UTF-8, as Windows PowerShell writes them, under binaryData.
  const files: [string, string | Buffer][] = [
    ...Object.entries(configMap?.data ?? {}),
    ...Object.entries(configMap?.binaryData ?? {}).map(([key, text]): [string, Buffer] => [
      key,
      Buffer.from(text, 'base64'),
    ]),
  ];
  for (const [key, content] of files.toSorted(byKey)) {
    let items: Item[] = [];
    try {
      items = itemsIn(new Input(content, key), key);
    } catch (error) {
      problems.push(messageOf(error));
    }
    for (const [index, item] of items.entries()) {
      try {
        const entry = readEntry(item, items[index + 1]);
        found.set([entry.namespace, entry.service, entry.port, entry.protocol].join(' '), entry);
      } catch (error) {
        problems.push(`${item.place}: ${messageOf(error)}`);
      }
    }
  }
  const untold = problems.splice(PROBLEM_LIMIT).length;
  if (untold > 0) problems.push(`and ${untold} more`);
  if (found.size > EXPOSED_LIMIT) {
    problems.push(`there are ${found.size} entries, and only the first ${EXPOSED_LIMIT} are exposed`);
  }
  // Cut before sorting, so that an entry added at the end displaces none that works.
  const kept = [...found].slice(0, EXPOSED_LIMIT);
  return { services: kept.toSorted(byKey).map(([, entry]) => entry), problems };
}

function byKey([left]: [string, unknown], [right]: [string, unknown]): number {
  return compareText(left, right);
}

function itemsIn(input: Input, key: string): Item[] {
  const reader = new ValueReader(input);
  return parseTrees(input, 0, input.text.length).flatMap((root) => {
    const values = reader.read(withTextValues(root), 0);
    if (values === null) return [];
    if (!isSeq<ParsedNode>(root) || !Array.isArray(values)) {
      throw input.errorAt(root.range[0], 'this must be a list, with "- " before each entry');
    }
    return root.items.map((node, index) => ({
      place: `${key}:${input.lineAt(node.range[0])}`,
      value: values[index] as unknown,
      repeatsField:
        isMap(node) && new Set(node.items.map((pair) => String(pair.key))).size < node.items.length,
    }));
  });
}

/** Read as a manifest is, the port 0443 would be 291, and the namespace `no` would be false. */
function withTextValues(root: ParsedNode): ParsedNode {
  visit(root, {
    Pair(_place, { value }) {
      if (isScalar(value) && resolvePlain(value.source ?? '') !== null) value.type = 'QUOTE_DOUBLE';
    },
  });
  return root;
}

/** An entry without a port exposes every port, so whatever may be a lost port spoils it. */
function readEntry({ value, repeatsField }: Item, next: Item | undefined): ExposedService {
  if (!isRecord(value)) throw new Error('an entry must be a mapping with a namespace and a service');
  if (repeatsField) throw new Error('a field is given twice; start each entry with "- "');
  const unknown = Object.keys(value).find((field) => !FIELDS.includes(field));
  if (unknown !== undefined) {
    throw new Error(`${JSON.stringify(unknown.slice(0, 64))} is not one of the fields ${FIELDS.join(', ')}`);
  }
  const entry: ExposedService = { namespace: nameIn(value, 'namespace'), service: nameIn(value, 'service') };
  const { port, protocol } = value;
  if (typeof port === 'string' && isPort(port)) entry.port = port;
  else if (port !== undefined) {
    throw new Error("port must be one number from 1 to 65535 or a port's name; leave it out for every port");
  }
  if (protocol === 'http' || protocol === 'https') entry.protocol = protocol;
  else if (protocol !== undefined) throw new Error('protocol must be http or https; leave it out for both');
  if (isRecord(next?.value) && isRemainder(next.value)) {
    throw new Error(`the entry at ${next.place} seems to be the rest of this one; remove its "- "`);
  }
  return entry;
}

function isRemainder(entry: Record<string, unknown>): boolean {
  return !('namespace' in entry || 'service' in entry) && ('port' in entry || 'protocol' in entry);
}

function nameIn(entry: Record<string, unknown>, field: string): string {
  const name = entry[field] ?? '';
  if (name === '') throw new Error(`${field} is required`);
  if (typeof name === 'string' && DNS_LABEL.test(name)) return name;
  throw new Error(`${field} must be one name, of at most 63 lower-case letters, digits and hyphens`);
}
