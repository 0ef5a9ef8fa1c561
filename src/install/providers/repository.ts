import { isAbsolute, join } from 'node:path';
import { BUILT_INS } from './built-ins.ts';
import type { ProviderConfig } from './config.ts';
import { GitHubApi } from './github-api.ts';
import { gitHubStore } from './github-store.ts';
import type { ProviderId } from './identity.ts';
import { localStore } from './local-store.ts';
import { isFileName, type ReleaseStore } from './release-store.ts';
import type { Progress } from './request.ts';
import { findTextFile, type TextFile } from './text-file.ts';
import { isVersion, newestFirst } from './versions.ts';
import { wellKnownUrl } from './well-known.ts';

/** The releases of one provider, or of cert-manager, with the overrides folder laid over their files. */
export interface Repository extends ReleaseStore {
  label: string;
  /** As `find`, but throws an error that says what there is instead. */
  read(version: string, file: string): Promise<TextFile>;
}

/** Whether a name means the provider that is part of Fleetkeel. */
export function meansBuiltIn(config: ProviderConfig, { label }: ProviderId): boolean {
  const hasLabel = (other: ProviderId): boolean => other.label === label;
  return BUILT_INS.some(hasLabel) && !config.providers.some(hasLabel);
}

export function providerRepository(config: ProviderConfig, id: ProviderId, progress: Progress): Repository {
  const url = config.providers.findLast(({ label }) => label === id.label)?.url ?? wellKnownUrl(id);
  if (url) return openRepository(config, id.label, url, progress);
  throw new Error(
    `There is no ${id.type} called ${id.name}; check the spelling, or give its URL under providers in clusterctl.yaml`,
  );
}

export function openRepository(
  config: ProviderConfig,
  label: string,
  url: string,
  progress: Progress,
): Repository {
  const store = openStore(config.locate(url, `the URL of ${label}`), label, config, progress);
  const overrides = join(config.locate(config.overridesFolder, 'overridesFolder'), label);

  async function find(version: string, file: string): Promise<TextFile | undefined> {
    if (!isVersion(version) || !isFileName(file)) {
      throw new Error(`${JSON.stringify(`${version}/${file}`)} cannot be a file of a release of ${label}`);
    }
    const override = await findTextFile(join(overrides, version, file));
    if (override) progress.progress(`Using the override ${override.source}`);
    return override ?? store.find(version, file);
  }

  async function read(version: string, file: string): Promise<TextFile> {
    const found = await find(version, file);
    if (found) return found;
    const versions = newestFirst(await store.versions());
    if (versions.includes(version)) throw new Error(`${label} ${version} has no ${file} in ${store.name}`);
    const known = versions.length > 0 ? `; the newest are ${versions.slice(0, 5).join(', ')}` : '';
    throw new Error(`${store.name} has no release ${version} with ${store.mainFile}${known}`);
  }

  return { ...store, label, find, read };
}

function openStore(
  location: string,
  label: string,
  config: ProviderConfig,
  progress: Progress,
): ReleaseStore {
  if (isAbsolute(location)) return localStore(location, label);
  const url = new URL(location);
  const refuse = (why: string): Error => new Error(`Cannot use the URL of ${label}: ${why}`);
  if (url.pathname.startsWith('/api/v4/projects/')) {
    throw refuse('GitLab repositories are not supported; download the release into a local repository');
  }
  if (url.username || url.password) throw refuse('it holds credentials; set GITHUB_TOKEN instead');
  const store = gitHubStore(url, new GitHubApi(config.variable, progress));
  if (store) return store;
  throw refuse(
    'expected a path or https://github.com/<owner>/<repository>/releases/<version or latest>/<file>; ' +
      'for GitHub Enterprise, also set GITHUB_API_URL',
  );
}
