import { PACKAGE } from '../../api/package.ts';
import type { Client } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import { valueAt } from '../../kube/json.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/object.ts';
import { builtInTemplates } from './built-in-templates.ts';
import type { ProviderConfig } from './config.ts';
import { CONTRACTS } from './contracts.ts';
import { GitHubApi } from './github-api.ts';
import { gitHubStore } from './github-store.ts';
import { readInventory, type Installed } from './inventory.ts';
import { chooseRelease } from './releases.ts';
import { meansBuiltIn, providerRepository, type Repository } from './repository.ts';
import { parseProvider, type Progress } from './request.ts';
import { findTextFile, readBytes, textFile, type TextFile } from './text-file.ts';
import { isPrerelease, newestFirst } from './versions.ts';

export interface TemplateContext extends Progress {
  config: ProviderConfig;
  /** The management cluster, or undefined if there is none. It is asked for only when it is needed. */
  cluster: () => Client | undefined;
}

const BLOB_PATH = /^\/([\w-]+\/[\w.-]+)\/blob\/([^/]+)\/(.+)$/;

/** Reads a path, `-` for stdin, or the URL of a file or a release's asset on GitHub. */
export async function readTemplateAt(
  from: string,
  config: ProviderConfig,
  progress: Progress,
): Promise<TextFile> {
  if (from === '-') {
    const bytes = await readBytes(process.stdin).catch((cause: unknown) => {
      throw new Error(`Cannot read stdin: ${messageOf(cause)}`, { cause });
    });
    return textFile(bytes, 'stdin');
  }
  if (!/^https?:\/\//.test(from) || !URL.canParse(from)) {
    const file = await findTextFile(from);
    if (!file) throw new Error(`Cannot read ${from}: there is no such file`);
    return file;
  }
  const url = new URL(from);
  const file = await findOnGitHub(url, new GitHubApi(config.variable, progress));
  if (file) return file;
  throw new Error(`There is no ${url.origin}${url.pathname}; if its repository is private, set GITHUB_TOKEN`);
}

async function findOnGitHub(url: URL, api: GitHubApi): Promise<TextFile | undefined> {
  const store = gitHubStore(url, api);
  if (store) {
    const version = store.pinned ?? newestFirst(await store.versions()).find((each) => !isPrerelease(each));
    return version ? store.find(version, store.mainFile) : undefined;
  }
  const [, repository, ref = '', path] = BLOB_PATH.exec(url.pathname) ?? [];
  if (!repository || !api.serves(url.hostname)) {
    throw new Error(
      `Cannot read ${url.origin}${url.pathname}: only files and release assets on GitHub are fetched; ` +
        'download it, or pipe it to --from -',
    );
  }
  const query = `ref=${ref.replace(/[&+]/g, encodeURIComponent)}`;
  const bytes = await api.bytes(
    `repos/${repository}/contents/${path}?${query}`,
    'application/vnd.github.raw+json',
  );
  return bytes && textFile(bytes, `${url.host}${url.pathname}`);
}

export async function readTemplateInConfigMap(
  { name, namespace, key = 'template' }: { name: string; namespace?: string; key?: string },
  { cluster, signal }: TemplateContext,
): Promise<TextFile> {
  const client = cluster();
  if (!client) throw new Error(`There is no cluster to read the ConfigMap ${name} from; pass --kubeconfig`);
  const map = await client.get(ConfigMap, { name, namespace }, { signal });
  const text = valueAt(map, 'data', key);
  if (typeof text === 'string') return textFile(text, describeObject(map));
  throw new Error(`${describeObject(map)} has no key ${key}; pass --from-config-map-key`);
}

/** The release that holds an infrastructure provider's templates. What is not named is what is installed. */
export async function templateRelease(
  infrastructure: string | undefined,
  context: TemplateContext,
): Promise<{ repository: Pick<Repository, 'read'>; version: string }> {
  const named = infrastructure ? parseProvider('InfrastructureProvider', infrastructure) : undefined;
  const client = named?.version ? undefined : context.cluster();
  const installed = (client ? await readInventory(client) : []).filter(({ type, label }) =>
    named ? label === named.label : type === 'InfrastructureProvider',
  );
  const provider = named ?? onlyOne(installed);
  if (installed[0]?.builtIn || meansBuiltIn(context.config, provider)) {
    return {
      repository: builtInTemplates(provider.label, installed[0]?.defaultFlavor),
      version: PACKAGE.version,
    };
  }
  const repository = providerRepository(context.config, provider, context);
  const version = named?.version ?? installed[0]?.version;
  return {
    repository,
    version: version ?? (await chooseRelease(repository, undefined, CONTRACTS, context)).version,
  };
}

function onlyOne(installed: Installed[]): Installed {
  const [only, second] = installed;
  if (only && !second) return only;
  const found = only
    ? `There are several: ${installed.map(({ name }) => name).join(', ')}`
    : 'None is installed';
  throw new Error(
    `Name an infrastructure provider with --infrastructure, or a template with --from. ${found}`,
  );
}
