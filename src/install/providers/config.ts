import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../kube/errors.ts';
import { parseConfigFile, variableKey, type ConfigFile } from './config-file.ts';
import { textFile } from './text-file.ts';
import { requireVariables, substitute, type Lookup } from './variables.ts';

/** clusterctl.yaml and the environment. */
export interface ProviderConfig {
  /** From the environment, or else from the file. */
  readonly variable: Lookup;
  /** A copy in which these values win over both. */
  withVariables(values: Record<string, string>): ProviderConfig;
  /** A URL or path from the file, with its variables filled in. A path comes back absolute. */
  locate(text: string, setting: string): string;
  readonly providers: ConfigFile['providers'];
  readonly certManager: ConfigFile['cert-manager'];
  readonly images: ConfigFile['images'];
  /** To be passed through `locate`. */
  readonly overridesFolder: string;
}

const FILE_NAMES = ['clusterctl.yaml', 'clusterctl.yml', 'clusterctl.json'];
const SIZE_LIMIT = 4 * 1024 * 1024;

/** Reads the file at `path`, or the one where clusterctl looks, if there is one. */
export function loadProviderConfig(options: { path?: string; env?: NodeJS.ProcessEnv } = {}): ProviderConfig {
  const { env = process.env } = options;
  const home = env.HOME ?? homedir();
  const preferred = join(env.XDG_CONFIG_HOME || join(home, '.config'), 'cluster-api');
  const firstOf = (names: string[]): string | undefined =>
    [preferred, join(home, '.cluster-api')]
      .flatMap((folder) => names.map((name) => join(folder, name)))
      .find((candidate) => existsSync(candidate));
  const path = options.path || firstOf(FILE_NAMES);
  const source = path ?? 'clusterctl.yaml';
  const file = parseConfigFile(textFile(path ? read(path) : '', source));
  const defaultOverrides = firstOf(['overrides']) ?? join(preferred, 'overrides');

  function configWith(values: Record<string, string | undefined>): ProviderConfig {
    const variable: Lookup = (name) =>
      (Object.hasOwn(values, name) ? values[name] : undefined) ?? file.variables.get(variableKey(name));
    return {
      variable,
      withVariables: (more) => configWith({ ...values, ...more }),
      locate(text, setting) {
        const template = { text, source: `${setting} in ${source}` };
        requireVariables([template], variable);
        const location = substitute(template, variable);
        if (location.startsWith('file:')) return pathOfUrl(location, template.source);
        return URL.canParse(location) ? location : resolve(dirname(source), location);
      },
      providers: file.providers,
      certManager: file['cert-manager'],
      images: file.images,
      overridesFolder: file.overridesFolder || resolve(defaultOverrides).replaceAll('$', () => '$$'),
    };
  }
  return configWith({ ...env });
}

function pathOfUrl(url: string, source: string): string {
  try {
    return fileURLToPath(url);
  } catch (cause) {
    throw new Error(`Cannot use ${source}: a file URL looks like file:///absolute/path`, { cause });
  }
}

function read(path: string): Buffer {
  if (/^https?:\/\//.test(path)) throw new Error('--config takes a file, not a URL; download it first');
  try {
    const stats = statSync(path);
    if (stats.size > SIZE_LIMIT) throw new RangeError('it is larger than 4 MiB');
    if (!stats.isFile() && !stats.isFIFO() && path !== '/dev/null') throw new TypeError('it is not a file');
    return readFileSync(path);
  } catch (cause) {
    throw new Error(`Cannot read the configuration ${path}: ${messageOf(cause)}`, { cause });
  }
}
