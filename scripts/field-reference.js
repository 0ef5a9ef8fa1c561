// Writes the pages of fields from the CRDs. With --check, it fails instead if one is out of date.
import { readFileSync, writeFileSync } from 'node:fs';
import * as api from 'fleetkeel/api';
import { ADD_ON_KINDS } from '../dist/api/add-on/kinds.js';
import { BUILT_INS } from '../dist/install/providers/built-ins.js';

const REFUSAL = 'is not supported by Fleetkeel yet';

const rulesOf = (schema) => (schema['x-kubernetes-validations'] ?? []).map(({ message }) => message);
const code = (value) => `\`${value === '' ? '""' : value}\``;
const sentence = (text) => `${text}.`;

function typeOf(schema) {
  if (schema.type === 'array') return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return schema.enum?.map(code).join(', ') ?? schema.type ?? 'any';
}

function notesOn(schema, isRequired) {
  const rules = [schema, schema.items ?? {}].flatMap(rulesOf);
  return [
    isRequired && 'Required.',
    schema.description ?? schema.items?.description,
    schema.default !== undefined && `By default ${code(schema.default)}.`,
    schema.minimum !== undefined && `At least ${schema.minimum}.`,
    schema.maxItems !== undefined && `At most ${schema.maxItems} entries.`,
    ...rules.map((message) =>
      sentence(message.endsWith(REFUSAL) ? `**Refused:** ${message}` : `Rule: ${message}`),
    ),
  ].filter(Boolean);
}

/** One row for each field. Fields of a shape that the page has shown already are not listed again. */
function rowsOf(parent, path, shown) {
  return Object.entries(parent.properties ?? {}).flatMap(([name, schema]) => {
    const here = path ? `${path}.${name}` : name;
    const [inner, innerPath] = schema.items ? [schema.items, `${here}[]`] : [schema, here];
    const shape = inner.properties && JSON.stringify(inner.properties);
    const earlier = shown.get(shape);
    if (shape && !earlier) shown.set(shape, innerPath);
    const notes = [
      ...notesOn(schema, parent.required?.includes(name)),
      ...(earlier ? [`Fields as in ${code(earlier)}.`] : []),
    ];
    const row = `| ${code(here)} | ${typeOf(schema)} | ${notes
      .join(' ')
      .replaceAll('|', String.raw`\|`)
      .replaceAll('<', '&lt;')} |`;
    return [row, ...(earlier ? [] : rowsOf(inner, innerPath, shown))];
  });
}

function sections(all) {
  const byFields = new Map();
  for (const kind of all) {
    const schema = kind.crd().spec.versions[0].schema.openAPIV3Schema;
    const fields = JSON.stringify(schema.properties);
    byFields.set(fields, [...(byFields.get(fields) ?? []), { kind, schema }]);
  }
  return [...byFields.values()].map((twins) => {
    const kinds = twins.toSorted((left, right) => left.kind.kind.length - right.kind.kind.length);
    const [{ kind, schema }] = kinds;
    return [
      `## ${kinds.map((each) => each.kind.kind).join(', ')}\n`,
      `${[sentence(code(kind.apiVersion)), ...notesOn(schema)].join(' ').replaceAll('<', '&lt;')}\n`,
      '| Field | Type | Notes |\n| --- | --- | --- |',
      ...rowsOf(schema, '', new Map()),
    ].join('\n');
  });
}

const PAGES = [
  { name: 'fields.md', title: 'Fields', subject: 'the fleet API', kinds: Object.values(api) },
  {
    name: 'cluster-fields.md',
    title: 'Cluster fields',
    subject: 'the built-in providers, at its stored version',
    kinds: BUILT_INS.flatMap(({ kinds }) => kinds),
  },
  {
    name: 'add-on-fields.md',
    title: 'Add-on fields',
    subject: 'add-ons and cluster-proxy',
    kinds: ADD_ON_KINDS,
  },
];
for (const { name, title, subject, kinds } of PAGES) {
  const page = new URL(`../docs/${name}`, import.meta.url);
  const preface = `# ${title}\n\nEvery field of every kind of ${subject}. \`npm run docs:fields\` writes this page from the schemas in \`src/api\`.`;
  const text = `${[preface, ...sections(kinds)].join('\n\n')}\n`;
  if (!process.argv.includes('--check')) writeFileSync(page, text);
  else if (readFileSync(page, 'utf8') !== text) {
    console.error(`docs/${name} is out of date; run "npm run docs:fields"`);
    process.exitCode = 1;
  }
}
