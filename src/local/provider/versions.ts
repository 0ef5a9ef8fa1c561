import { join } from 'node:path';
import { without } from '../../kube/json.ts';
import { assetFolders, ASSET_VARIABLES, isExecutable } from '../../testing/binaries.ts';
import { runCommand } from '../machines/command.ts';

/** `1.34.3` for `v1.34.3`. */
export function bare(version: string): string {
  return version.replace(/^v/, '');
}

/** Why a control plane cannot go from one version to another, if it cannot. */
export function upgradeProblem(running: string, wanted: string): string | undefined {
  const [from = 0, to = 0] = [running, wanted].map((version) => Number(version.split('.')[1]));
  if (to < from) return `Cannot go back from v${running} to v${wanted}; set spec.version to v1.${from} again`;
  if (to > from + 1) {
    return `Cannot go from v${running} to v${wanted}, which skips a minor version; go to v1.${from + 1} first`;
  }
  return undefined;
}

/** The environment in which to look for binaries. An assets folder counts only for the version that it holds. */
export async function environmentFor(version: string, env = process.env): Promise<NodeJS.ProcessEnv> {
  const server = assetFolders(env)
    .map((folder) => join(folder, 'kube-apiserver'))
    .find(isExecutable);
  if (!server) return env;
  const [held] = /\d+\.\d+\.\d+/.exec(await runCommand(`run ${server}`, [server, '--version'])) ?? [];
  return held === version ? env : without(env, ASSET_VARIABLES);
}
