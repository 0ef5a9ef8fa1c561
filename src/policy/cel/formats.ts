import { Optional } from '@marcbachmann/cel-js';
import type { Library } from './library.ts';

type Check = (text: string) => boolean;

const LABEL = '[a-z\\d]([-a-z\\d]*[a-z\\d])?';
const NAME = '[A-Za-z\\d]([-\\w.]*[A-Za-z\\d])?';

function shape(pattern: string, longest: number): Check {
  const whole = new RegExp(`^(${pattern})$`);
  return (text) => text.length <= longest && whole.test(text);
}

/** A name that the server will complete may end in a dash. */
const prefixOf =
  (check: Check): Check =>
  (text) =>
    check(text.replace(/(?<=.)-$/, 'a'));

const [label, letterFirst] = [shape(LABEL, 63), shape(`(?=[a-z])${LABEL}`, 63)];
const [subdomain, name] = [shape(`${LABEL}(\\.${LABEL})*`, 253), shape(NAME, 63)];
const date: Check = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);

const CHECKS: Record<string, Check> = {
  dns1123Label: label,
  dns1123Subdomain: subdomain,
  dns1035Label: letterFirst,
  dns1123LabelPrefix: prefixOf(label),
  dns1123SubdomainPrefix: prefixOf(subdomain),
  dns1035LabelPrefix: prefixOf(letterFirst),
  qualifiedName: (text) =>
    name(text.replace(/^[^/]*\//, '')) && (!text.includes('/') || subdomain(text.split('/')[0] ?? '')),
  labelValue: (text) => text === '' || name(text),
  uri: (text) => text.startsWith('/') || URL.canParse(text),
  uuid: (text) => /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i.test(text),
  byte: (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text),
  date,
  datetime: (text) =>
    date(text.slice(0, 10)) &&
    /^T([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text.slice(10)),
};

class Format {
  readonly name: string;

  constructor(named: string) {
    this.name = named;
  }

  toString(): string {
    return this.name;
  }
}

export const FORMATS: Library = {
  types: { Format },
  functions: {
    ...Object.fromEntries(
      Object.keys(CHECKS).map((key) => [`format_${key}(): Format`, () => new Format(key)]),
    ),
    'format_named(string): optional<Format>': (key: string) =>
      Object.hasOwn(CHECKS, key) ? Optional.of(new Format(key)) : Optional.none(),
    'Format.validate(string): optional<list<string>>': (format: Format, text: string) =>
      CHECKS[format.name]?.(text) ? Optional.none() : Optional.of([`must be a valid ${format.name}`]),
  },
};
