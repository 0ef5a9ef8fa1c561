import { spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const repository = fileURLToPath(new URL('../..', import.meta.url));
export const bin = join(repository, 'dist/cli/bin.js');

/** Runs a program to its end. The developer's own KUBECONFIG and sandbox are kept out of its sight. */
export function run(command, args, { input = '', env = {}, cwd = repository, user } = {}) {
  const child = spawn(command, args, {
    cwd,
    uid: user,
    gid: user,
    env: { ...process.env, KUBECONFIG: undefined, FLEETKEEL_HOME: '/nonexistent', ...env },
  });
  const result = { status: undefined, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (result.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (result.stderr += text));
  // A command may refuse its input before it has read it all.
  child.stdin.on('error', () => child.stdin.destroy()).end(input);
  return new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (status) => resolve({ ...result, status }));
  });
}

/** The output of a command that must succeed. */
export async function succeeds(running) {
  const { status, stdout, stderr } = await running;
  if (status !== 0) throw new Error(`The command ended with ${status}:\n${stderr}${stdout}`);
  return stdout;
}

export function fleetkeelIn(home, args, options = {}) {
  return run(process.execPath, [bin, ...args], { ...options, env: { FLEETKEEL_HOME: home, ...options.env } });
}

/** A sandbox is meant to outlive its command, so a shell waits to delete this one when the tests end, however they do. */
export function temporaryHome() {
  const folder = mkdtempSync(join(tmpdir(), 'fleetkeel-home-'));
  const home = join(folder, 'sandbox');
  const script = 'read -r _; "$1" "$2" down --delete --dir "$3/sandbox"; rm -rf "$3"';
  const sweeper = spawn('/bin/sh', ['-c', script, 'sh', process.execPath, bin, folder], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const swept = new Promise((resolve) => sweeper.once('exit', resolve));
  return { home, folder, remove: () => sweeper.stdin.end() && swept };
}
