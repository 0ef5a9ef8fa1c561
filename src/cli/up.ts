import { fileURLToPath } from 'node:url';
import { sandboxHome, sandboxKubeconfig } from '../local/home.ts';
import { MOST_MEMBERS } from '../local/record.ts';
import { startUnit, up, type StartOptions } from '../local/up.ts';
import { HUB_USER } from '../api/keys.ts';
import { hubManifests } from '../roles/hub-manifests.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import type { GlobalOptions } from './options.ts';
import { outputFormat, print, printData, say, shellWord } from './output.ts';

export async function upCommand(options: GlobalOptions & { members?: number }): Promise<void> {
  const format = outputFormat(options.output, ['json', 'yaml']);
  if ((options.members ?? 0) > MOST_MEMBERS) {
    throw new Error(`A sandbox can have at most ${MOST_MEMBERS} members`);
  }
  const start = startOptions(options);
  const members = await up({ ...start, members: options.members });
  const kubeconfig = sandboxKubeconfig(start.home);
  if (format) return printData({ dir: start.home, kubeconfig, members }, format);
  print(
    'The sandbox is up. Its control planes are real; its nodes are simulated, so pods report Ready but nothing runs.',
    `Contexts: ${['fleet', 'management', ...members].join(', ')}. For kubectl:`,
    `  export KUBECONFIG=${shellWord(kubeconfig)}`,
  );
}

export async function startCommand(name: string, options: GlobalOptions): Promise<void> {
  outputFormat(options.output, []);
  await startUnit(name, startOptions(options));
  print(`${name} is running`);
}

function startOptions({ dir }: GlobalOptions): StartOptions {
  const command = [process.execPath, fileURLToPath(new URL('bin.js', import.meta.url)), 'run', 'hub'];
  return {
    home: sandboxHome(dir),
    hub: { manifests: hubManifests(), user: HUB_USER, command },
    progress: say,
    signal: shutdownSignal(),
  };
}
