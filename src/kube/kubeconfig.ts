import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import {
  inClusterConfig,
  readConfigFile,
  type ClusterConfig,
  type ExecConfig,
  type UserConfig,
} from './config.ts';
import { ConfigError, messageOf } from './errors.ts';
import { isRecord, valueAt } from './json.ts';
import { parseDocuments } from './yaml.ts';

const OUTSIDE_FIELDS = [
  'certificate-authority',
  'client-certificate',
  'client-key',
  'tokenFile',
  'exec',
  'auth-provider',
];

/** Where to look for a kubeconfig. */
export interface KubeconfigOptions {
  /** One file, which must exist. Without it: the files in `KUBECONFIG`, or `~/.kube/config`. */
  path?: string | undefined;
  env?: NodeJS.ProcessEnv;
}

/** One or more kubeconfig files, merged as kubectl merges them: the first to define a name wins. */
export interface Kubeconfig {
  readonly currentContext: string | undefined;
  readonly contexts: string[];
  /** The configuration of a context, by default the current one. */
  config(context?: string): ClusterConfig;
}

/** Finds a cluster as kubectl does: by the given file, `KUBECONFIG`, `~/.kube/config`, then the pod's account. */
export function loadConfig(
  options: KubeconfigOptions & { context?: string | undefined } = {},
): ClusterConfig {
  const kubeconfig = loadKubeconfig(options);
  const nothingChosen = !options.path && !options.context && kubeconfig.contexts.length === 0;
  return (nothingChosen ? inClusterConfig(options.env) : undefined) ?? kubeconfig.config(options.context);
}

/** Reads kubeconfig files, for a program that uses several contexts. */
export function loadKubeconfig({ path, env = process.env }: KubeconfigOptions = {}): Kubeconfig {
  const listed = env.KUBECONFIG || join(env.HOME ?? homedir(), '.kube', 'config');
  const paths = path ? [path] : listed.split(delimiter).filter((file) => file && existsSync(file));
  return merge(
    paths.map((file) => readKubeconfig(resolve(file))),
    path ?? listed,
  );
}

/** A kubeconfig that is not in a file. One that must be `selfContained` may name no file and no program. */
export function parseKubeconfig(text: string, source: string, { selfContained = false } = {}): Kubeconfig {
  const files = [readKubeconfig(source, text)];
  const entries = selfContained
    ? [...entriesOf(files, 'cluster').values(), ...entriesOf(files, 'user').values()]
    : [];
  const outside = OUTSIDE_FIELDS.find((field) => entries.some(({ fields }) => fields[field]));
  if (outside) {
    throw new ConfigError(`The kubeconfig in ${source} has ${outside}; it must hold its credentials itself`);
  }
  return merge(files, source);
}

function merge(files: Section[], source: string): Kubeconfig {
  const currentContext = files.map((file) => file.text('current-context')).find(Boolean);
  const contexts = entriesOf(files, 'context');

  function lookUp(type: EntryType, name: string): Section {
    const entries = entriesOf(files, type);
    const entry = entries.get(name);
    if (entry) return entry;
    const known = entries.size > 0 ? `it has ${[...entries.keys()].join(', ')}` : 'it has none';
    throw new ConfigError(`There is no ${type} "${name}" in the kubeconfig ${source}; ${known}`);
  }

  function config(name = currentContext): ClusterConfig {
    if (files.length === 0) {
      throw new ConfigError(`There is no kubeconfig at ${source}; name one that exists`);
    }
    if (!name) throw new ConfigError(`The kubeconfig ${source} has no current context; name the one to use`);
    const context = lookUp('context', name);
    const cluster = lookUp('cluster', context.text('cluster') ?? '');
    const userName = context.text('user');
    return {
      name,
      namespace: context.text('namespace'),
      ...clusterSettings(cluster),
      user: userName ? userSettings(lookUp('user', userName), userName, cluster) : undefined,
    };
  }

  return { currentContext, contexts: [...contexts.keys()], config };
}

type EntryType = 'cluster' | 'context' | 'user';

/** A mapping in a kubeconfig, which knows its file because paths are relative to that. */
class Section {
  readonly file: string;
  readonly fields: Record<string, unknown>;

  constructor(file: string, fields: unknown) {
    this.file = file;
    this.fields = isRecord(fields) ? fields : {};
  }

  text(key: string): string | undefined {
    const value = this.fields[key] ?? '';
    if (typeof value !== 'string') throw new ConfigError(`${this.file}: ${key} must be a string; quote it`);
    return value || undefined;
  }

  list(key: string): unknown[] {
    const value = this.fields[key] ?? [];
    if (!Array.isArray(value)) throw new ConfigError(`${this.file}: ${key} must be a list`);
    return value;
  }

  path(key: string): string | undefined {
    const path = this.text(key);
    return path && resolve(dirname(this.file), path);
  }

  decoded(key: string): string | undefined {
    const encoded = this.text(key);
    return encoded && Buffer.from(encoded, 'base64').toString();
  }
}

function readKubeconfig(file: string, text?: string): Section {
  try {
    const [first] = parseDocuments(text ?? readFileSync(file), file);
    if (first && !isRecord(first.value)) throw new TypeError(`${file} does not hold a mapping`);
    return new Section(file, first?.value);
  } catch (cause) {
    throw new ConfigError(`Cannot read the kubeconfig: ${messageOf(cause)}`, { cause });
  }
}

function entriesOf(files: Section[], type: EntryType): Map<string, Section> {
  const entries = new Map<string, Section>();
  for (const file of files) {
    for (const entry of file.list(`${type}s`)) {
      const name = new Section(file.file, entry).text('name') ?? '';
      if (!entries.has(name)) entries.set(name, new Section(file.file, valueAt(entry, type)));
    }
  }
  return entries;
}

function clusterSettings(cluster: Section): ClusterConfig {
  const server = cluster.text('server');
  if (!server) throw new ConfigError(`${cluster.file}: the cluster has no server`);
  const caFile = cluster.path('certificate-authority');
  return {
    server: server.includes('://') ? server : `https://${server}`,
    ca:
      cluster.decoded('certificate-authority-data') ?? (caFile && readConfigFile(caFile, "the cluster's CA")),
    insecureSkipTlsVerify: cluster.fields['insecure-skip-tls-verify'] === true,
    tlsServerName: cluster.text('tls-server-name'),
    proxyUrl: cluster.text('proxy-url'),
  };
}

function userSettings(user: Section, userName: string, cluster: Section): UserConfig {
  const provider = new Section(user.file, user.fields['auth-provider']).text('name');
  if (provider && provider !== 'oidc') {
    throw new ConfigError(
      `${user.file}: Kubernetes removed the ${provider} auth-provider; use its exec plugin`,
    );
  }
  const impersonated = user.text('as');
  return {
    certificate: user.decoded('client-certificate-data'),
    certificateFile: user.path('client-certificate'),
    key: user.decoded('client-key-data'),
    keyFile: user.path('client-key'),
    token: user.text('token'),
    tokenFile: user.path('tokenFile'),
    username: user.text('username'),
    password: user.text('password'),
    exec: user.fields.exec ? execSettings(new Section(user.file, user.fields.exec), cluster) : undefined,
    oidc: provider ? { kubeconfigFile: user.file, userName } : undefined,
    impersonate: impersonated ? { user: impersonated, ...impersonationDetails(user) } : undefined,
  };
}

function impersonationDetails(user: Section): Omit<NonNullable<UserConfig['impersonate']>, 'user'> {
  const extra = new Section(user.file, user.fields['as-user-extra']);
  return {
    uid: user.text('as-uid'),
    groups: user.list('as-groups').map(String),
    extra: Object.fromEntries(Object.keys(extra.fields).map((key) => [key, extra.list(key).map(String)])),
  };
}

function execSettings(exec: Section, cluster: Section): ExecConfig {
  const command = exec.text('command');
  const apiVersion = exec.text('apiVersion');
  if (!command || !apiVersion) throw new ConfigError(`${exec.file}: exec needs a command and an apiVersion`);
  const extension = cluster
    .list('extensions')
    .find((entry) => valueAt(entry, 'name') === 'client.authentication.k8s.io/exec');
  const variables = exec.list('env').map((entry) => new Section(exec.file, entry));
  return {
    apiVersion,
    // A bare name is looked up on PATH.
    command: command.includes('/') ? resolve(dirname(exec.file), command) : command,
    args: exec.list('args').map(String),
    env: variables.map((entry) => ({ name: entry.text('name') ?? '', value: entry.text('value') ?? '' })),
    installHint: exec.text('installHint'),
    provideClusterInfo: exec.fields.provideClusterInfo === true,
    interactiveMode: exec.text('interactiveMode') as ExecConfig['interactiveMode'],
    clusterExtension: valueAt(extension, 'extension'),
  };
}
