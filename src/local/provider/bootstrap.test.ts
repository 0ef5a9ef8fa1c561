import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { bootstrapScript, withProxySettings } from './bootstrap.ts';
import { parseCloudConfig } from './cloud-config.ts';

const owner = `${process.getuid()}:${process.getgid()}`;
const configOf = (modules) => parseCloudConfig(`#cloud-config\n${JSON.stringify(modules)}`, {});

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'fleetkeel-bootstrap-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const run = (modules) =>
    execFileSync('sh', { input: bootstrapScript(configOf(modules), folder), stdio: 'pipe' }).toString();
  return { folder, run };
}

test('files arrive byte for byte, under any name, with their mode, and can be appended to', () => {
  const { folder, run } = newFolder();
  const path = join(folder, "new folder/it's $HOME\n.");
  run({
    write_files: [
      { path, owner, content: 'replaced' },
      { path, owner, content: '/wAK', encoding: 'base64' },
      { path, owner, content: '.\n$(false)', append: true, permissions: '0750' },
    ],
  });
  expect(readFileSync(path, 'latin1')).toBe('\u00FF\0\n.\n$(false)');
  expect(statSync(path).mode & 0o7777).toBe(0o750);
});

test('commands are lines of one script, which goes on after one that fails, and a list is not expanded', () => {
  const runcmd = ['word=kept', 'false', ['echo', '$word', 1], 'echo $word; pwd'];
  expect(newFolder().run({ runcmd })).toBe('$word 1\nkept\n/\n');
});

test('no command runs if a file cannot be given to its owner', () => {
  const { folder, run } = newFolder();
  const modules = {
    write_files: [{ path: join(folder, 'a'), owner: 'no-such-user' }],
    runcmd: [`: > ${folder}/ran`],
  };
  expect(() => run(modules)).toThrow('no-such-user');
  expect(existsSync(join(folder, 'ran'))).toBe(false);
});

test.each([
  ['kind: InitConfiguration', ['InitConfiguration', 'KubeProxyConfiguration']],
  ['kind: KubeProxyConfiguration', ['KubeProxyConfiguration']],
])("kubeadm init with %j gets kube-proxy's settings once", (content, kinds) => {
  const { files } = withProxySettings(
    configOf({ write_files: [{ path: '/run/kubeadm/kubeadm.yaml', content }] }),
  );
  const documents = parseAllDocuments(files.map((file) => file.content).join(''));
  expect(documents.map((document) => document.get('kind'))).toEqual(kinds);
});
