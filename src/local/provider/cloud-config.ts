import { gunzipSync } from 'node:zlib';
import { parse, YAMLError } from 'yaml';
import { z } from 'zod';
import { isRecord } from '../../kube/json.ts';
import { TerminalError } from '../../runtime/errors.ts';
import { quote } from '../machines/command.ts';

// The part of cloud-init that a machine has. The data holds keys and tokens, so no message here quotes a value.

export interface CloudFile {
  path: string;
  content: Buffer;
  mode: number;
  owner: string;
  append: boolean;
}

export interface CloudConfig {
  files: CloudFile[];
  /** Lines of one shell script. */
  commands: string[];
}

/** What a jinja template can ask about its machine. */
export interface InstanceData {
  hostname: string;
  ip: string;
  providerID: string;
}

const JINJA_HEADER = /^## *template: *jinja *\r?\n/i;
const LARGEST_FILE = 64 * 1024 * 1024;

const word = z.union([z.string(), z.number()]).transform(String);
const file = z.strictObject({
  path: z.string().min(1),
  content: z.union([z.string(), z.instanceof(Uint8Array)]).nullish(),
  encoding: z
    .string()
    .regex(/^(text\/plain|b(ase)?64|gz(ip)?(\+b(ase)?64)?|)$/i, 'it must be base64, gzip or gzip+base64')
    .nullish(),
  permissions: z
    .union([z.int().min(0).max(0o7777), z.string().regex(/^(0o?)?[0-7]{1,4}$/, 'it must be octal')])
    .nullish(),
  owner: z.string().nullish(),
  append: z.boolean().nullish(),
  defer: z.boolean().nullish(),
});
const modules = z.object({
  write_files: z.array(file).nullish(),
  runcmd: z.array(z.union([z.string(), z.array(word), z.null()])).nullish(),
});

/** Throws a `TerminalError` that names whatever a machine cannot do. */
export function parseCloudConfig(data: string, instance: InstanceData): CloudConfig {
  const text = JINJA_HEADER.test(data) ? render(data.replace(JINJA_HEADER, ''), instance) : data;
  if (!/^\s*#cloud-config\s/.test(`${text}\n`)) throw refusal('it does not start with #cloud-config');
  const value = parseYaml(text) ?? {};
  if (!isRecord(value)) throw refusal('it is not a map of modules');
  const others = Object.keys(value).filter((key) => !Object.hasOwn(modules.shape, key));
  if (others.length > 0) {
    throw refusal(
      `a local machine runs only the modules write_files and runcmd, and not ${others.join(', ')}`,
    );
  }
  const { data: config, error } = modules.safeParse(value);
  if (!config) throw refusal(`${error.issues[0]?.path.join('.')}: ${error.issues[0]?.message}`);

  const files = (config.write_files ?? []).toSorted((a, b) => Number(a.defer ?? 0) - Number(b.defer ?? 0));
  const commands = (config.runcmd ?? []).filter((command) => command !== null);
  return {
    files: files.map(decode),
    commands: commands.map((command) => (Array.isArray(command) ? command.map(quote).join(' ') : command)),
  };
}

function parseYaml(text: string): unknown {
  try {
    return parse(text, { version: '1.1', uniqueKeys: false, logLevel: 'error' });
  } catch (error) {
    const where = error instanceof YAMLError ? ` (${error.code} in line ${error.linePos?.[0].line})` : '';
    throw refusal(`it is not YAML${where}`);
  }
}

function render(template: string, { hostname, ip, providerID }: InstanceData): string {
  const values = new Map([
    ...['local_hostname', 'v1.local_hostname', 'ds.meta_data.local_hostname', 'ds.meta_data.hostname'].map(
      (name) => [name, hostname] as const,
    ),
    ['ds.meta_data.local_ipv4', ip],
    ['ds.meta_data.provider_id', providerID],
  ]);
  if (template.includes('{%')) throw refusal('a local machine runs no jinja statements, which start with {%');
  return template.replace(/\{\{(.*?)\}\}/gs, (_match, expression: string) => {
    const name = expression.trim().replace(/\[(["'])(\w+)\1\]/g, '.$2');
    const found = values.get(name);
    if (found) return found;
    const what = /^[\w.]{1,64}$/.test(name) ? `the jinja variable ${name}` : 'jinja expressions';
    throw refusal(`a local machine does not know ${what}, only ${[...values.keys()].join(', ')}`);
  });
}

function decode({ path, content, encoding, permissions, owner, append }: z.output<typeof file>): CloudFile {
  let bytes = typeof content === 'string' ? Buffer.from(content) : Buffer.from(content ?? []);
  if (encoding?.endsWith('64')) {
    const text = bytes.toString().replace(/\s/g, '');
    if (!z.base64().safeParse(text).success) throw refusal(`the content of ${path} is not base64`);
    bytes = Buffer.from(text, 'base64');
  }
  try {
    if (/^gz/i.test(encoding ?? '')) bytes = gunzipSync(bytes, { maxOutputLength: LARGEST_FILE });
  } catch {
    throw refusal(`the content of ${path} is not gzip, or unpacks to more than 64 MiB`);
  }
  const mode =
    typeof permissions === 'string'
      ? Number.parseInt(permissions.replace('o', ''), 8)
      : (permissions ?? 0o644);
  return { path, content: bytes, mode, owner: owner || 'root:root', append: append ?? false };
}

export function refusal(why: string): TerminalError {
  return new TerminalError('UnsupportedBootstrapData', `Cannot use the bootstrap data: ${why}`);
}
