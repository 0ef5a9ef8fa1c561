import { messageOf } from '../../kube/errors.ts';
import { compareText, isRecord } from '../../kube/json.ts';
import { parseDocuments } from '../../kube/yaml.ts';
import type { ExposedService } from './ends.ts';
import { DNS_LABEL, isPort } from './names.ts';

/** The name of the ConfigMap that lists them. */
export const EXPOSED_SERVICES = 'cluster-proxy-exposed-services';

/** How many entries count. Each travels to every member, in the agent's settings and in its role. */
export const EXPOSED_LIMIT = 256;

const FIELDS = new Set(['namespace', 'service', 'port', 'protocol']);

/**
 * Reads the ConfigMap's data, in which every key holds a YAML list. A bad key or entry is named in `problems`,
 * exposes nothing and spoils no other. The entries come sorted, each once.
 */
export function parseExposedServices(data: Record<string, string> | undefined): {
  services: ExposedService[];
  problems: string[];
} {
  const found = new Map<string, ExposedService>();
  const problems: string[] = [];
  function attempt(place: string, read: () => void): void {
    try {
      read();
    } catch (error) {
      problems.push(`${place}: ${messageOf(error)}`);
    }
  }

  for (const [key, text] of Object.entries(data ?? {}).toSorted(byKey)) {
    attempt(`key ${key}`, () => {
      for (const [index, value] of entriesIn(text).entries()) {
        attempt(`key ${key}, entry ${index + 1}`, () => {
          const entry = readEntry(value);
          found.set([entry.namespace, entry.service, entry.port, entry.protocol].join(' '), entry);
        });
      }
    });
  }
  // Cut before sorting, so that an entry added at the end displaces none that works.
  const kept = [...found].slice(0, EXPOSED_LIMIT);
  if (found.size > EXPOSED_LIMIT) {
    problems.push(`there are ${found.size} entries, and only the first ${EXPOSED_LIMIT} are exposed`);
  }
  return { services: kept.toSorted(byKey).map(([, entry]) => entry), problems };
}

function byKey([left]: [string, unknown], [right]: [string, unknown]): number {
  return compareText(left, right);
}

function entriesIn(text: string): unknown[] {
  return parseDocuments(text, 'YAML').flatMap(({ value }): unknown[] => {
    if (Array.isArray(value)) return value;
    throw new Error('it must be a list of entries, each with a namespace and a service');
  });
}

function readEntry(value: unknown): ExposedService {
  if (!isRecord(value)) throw new Error('it must be a mapping with a namespace and a service');
  // To ignore a misspelt "port" would be to expose every port.
  const unknown = Object.keys(value).find((field) => !FIELDS.has(field));
  if (unknown !== undefined) {
    throw new Error(`${JSON.stringify(unknown)} is not one of the fields ${[...FIELDS].join(', ')}`);
  }
  const entry: ExposedService = { namespace: nameIn(value, 'namespace'), service: nameIn(value, 'service') };
  const [port, protocol] = [value.port ?? '', value.protocol ?? ''];
  if (port !== '') {
    entry.port = typeof port === 'number' || typeof port === 'string' ? String(port) : '';
    if (!isPort(entry.port)) throw new Error("port must be a number from 1 to 65535, or a port's name");
  }
  if (protocol === 'http' || protocol === 'https') entry.protocol = protocol;
  else if (protocol !== '') throw new Error('protocol must be http or https');
  return entry;
}

function nameIn(entry: Record<string, unknown>, field: string): string {
  const name = entry[field] ?? '';
  if (name === '') throw new Error(`${field} is required`);
  if (typeof name !== 'string') throw new Error(`${field} must be a string; quote it`);
  if (DNS_LABEL.test(name)) return name;
  throw new Error(`${field} must be one name, of at most 63 lower-case letters, digits and hyphens`);
}
