import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { PACKAGE } from '../api/package.ts';
import { sandboxHome } from '../local/home.ts';
import { writeImage } from '../local/image/archive.ts';
import { fleetkeelImage } from '../local/image/fleetkeel-image.ts';
import { loadImages } from '../local/machines/units.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import type { GlobalOptions } from './options.ts';
import { oneLine, outputFormat, print, printData } from './output.ts';

export async function buildCommand(options: GlobalOptions & { image: string }): Promise<void> {
  const { output: file = `fleetkeel-${PACKAGE.version}.tar` } = options;
  // The archive takes the path's place by a rename, which would also replace a device such as /dev/stdout.
  const isOtherThanFile = statSync(file, { throwIfNoEntry: false })?.isFile() === false;
  if (['', '-', 'json', 'yaml'].includes(file) || file.startsWith('/dev/std') || isOtherThanFile) {
    throw new Error(`Here -o names the file to write, such as fleetkeel.tar; "${file}" cannot be that`);
  }
  if (!statSync(dirname(file), { throwIfNoEntry: false })) {
    throw new Error(`Cannot write ${file}: there is no folder ${dirname(file)}`);
  }
  const { name, digest } = await writeImage(file, await fleetkeelImage(options.image), shutdownSignal());
  print(`Wrote ${name} to ${file}`, `Digest: ${digest}`);
}

export async function loadCommand(file: string, options: GlobalOptions): Promise<void> {
  const format = outputFormat(options.output, ['json', 'yaml']);
  const loaded = await loadImages(file, { home: sandboxHome(options.dir), signal: shutdownSignal() });
  if (format) return printData(loaded, format);
  print(oneLine(`Loaded ${loaded.images.join(', ')} onto ${loaded.machines.join(', ')}`));
}
