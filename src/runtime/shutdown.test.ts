import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../testing/eventually.ts';

const SCRIPT = `
  import { shutdownSignal } from '${new URL('../../dist/runtime/shutdown.js', import.meta.url).href}';
  shutdownSignal().onabort = () => console.log('aborted');
  process.stdin.resume();
  console.log('listening');
`;

test.each(['SIGINT', 'SIGTERM'])(
  'the first %s aborts the signal, and the second ends the process',
  async (name) => {
    const child = spawn(process.execPath, ['--input-type=module', '--eval', SCRIPT]);
    onTestFinished(() => child.kill('SIGKILL'));
    let output = '';
    child.stdout.on('data', (text) => (output += text));
    await eventually(() => output.includes('listening'));
    child.kill(name);
    await eventually(() => output.includes('aborted'));
    child.kill(name);
    expect(await once(child, 'exit')).toEqual([null, name]);
  },
);
