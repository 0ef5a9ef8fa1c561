import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { workshop } from '../../../test/support/provider-releases.ts';
import { loadProviderConfig } from './config.ts';

function load(content, env = {}) {
  const shop = workshop();
  return loadProviderConfig({ path: shop.write('own.yaml', content), env: { ...shop.env, ...env } });
}

describe('clusterctl.yaml', () => {
  test('is optional, and is looked for under XDG_CONFIG_HOME before the home folder', () => {
    const shop = workshop();
    expect(shop.config().variable('WHERE')).toBeUndefined();
    shop.write('.cluster-api/clusterctl.yaml', 'WHERE: home');
    expect(shop.config().variable('WHERE')).toBe('home');
    shop.write('.config/cluster-api/clusterctl.yaml', 'WHERE: xdg');
    expect(shop.config().variable('WHERE')).toBe('xdg');
    expect(() => loadProviderConfig({ path: join(shop.home, 'no.yaml'), env: {} })).toThrow('no.yaml');
  });

  test('loses to the environment, even an empty one, and both lose to given values', () => {
    const config = load('A: file\nB: file\nC: file\nD: file', { B: 'env', C: '', D: 'env' });
    const { variable } = config.withVariables({ D: 'given' });
    expect(['A', 'B', 'C', 'D', 'toString'].map(variable)).toEqual(['file', 'env', '', 'given', undefined]);
    expect(config.variable('D')).toBe('env');
  });

  test('keeps values as they are written', () => {
    const config = load(
      'A: 1.30\nB: 0123\nC: yes\nD: ""\nE:\ngithub-token: t\nimages:\n  all: {tag: 1.10}\nproviders:',
    );
    expect(['A', 'B', 'C', 'D', 'E', 'GITHUB_TOKEN'].map(config.variable)).toEqual([
      '1.30',
      '0123',
      'yes',
      '',
      undefined,
      't',
    ]);
    expect(config.images).toEqual({ all: { tag: '1.10' } });
  });

  const text =
    '---\n# é\nKEY: |\n  one\n  é\ncert-manager:\n  timeout: 1m30s\n  externallyProvisioned: "true"\n';
  test.each([
    ['a byte order mark', `\uFEFF${text}`],
    ['CRLF', text.replaceAll('\n', '\r\n')],
    ['UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ])('reads the same with %s', (_name, content) => {
    const config = load(content);
    expect(config.variable('KEY')).toBe('one\né\n');
    expect(config.certManager).toEqual({ timeout: 90_000, externallyProvisioned: true });
  });

  test('has variables in its URLs, and paths that count from its own folder', () => {
    const config = load('', { BASE: '/srv' });
    const locate = (url) => config.locate(url, 'the URL');
    expect(['${BASE}/a', 'file://${BASE}/a%20b', 'https://github.com/a'].map(locate)).toEqual([
      '/srv/a',
      '/srv/a b',
      'https://github.com/a',
    ]);
    expect(locate('near/a')).toBe(join(config.variable('HOME'), 'near/a'));
    expect(() => locate('${UNSET}/a')).toThrow('[UNSET]');
    expect(() => locate('file://relative/a')).toThrow('file:///absolute/path');
  });

  const provider = (name, type = 'InfrastructureProvider') =>
    `providers: [{name: ${name}, type: ${type}, url: /a}]`;
  test.each([
    ['provider: [a]', 'provider: there is no such setting'],
    ['cert-manager: {verison: v1.0.0}', 'verison'],
    ['cert-manager: {timeout: 600}', 'cert-manager.timeout: expected a duration'],
    ['cert-manager: {version: ../v1.0.0}', 'cert-manager.version: expected a version'],
    ['images: {all: {registry: a}}', 'registry'],
    ['providers: [{name: a, type: AddonProvider}]', 'providers.0.url'],
    [provider('a', 'Infrastructure'), 'providers.0.type'],
    [provider('../a'), 'providers.0.name'],
    [provider('fleetkeel', 'CoreProvider'), "the label fleetkeel is Fleetkeel's own"],
    [provider('other', 'CoreProvider'), 'the core provider, and no other, is cluster-api'],
    ['A=b', 'own.yaml:1: expected lines such as NAME: value'],
    ['A: b\n---\nC: d', 'own.yaml:3: expected one document'],
    ['A: "b', 'own.yaml:1'],
  ])('%j is refused', (content, message) => {
    expect(() => load(content)).toThrow(message);
  });

  test('is refused when it is too large, and never quoted', () => {
    expect(() => load('#'.repeat(5 * 2 ** 20))).toThrow('larger than 4 MiB');
    for (const content of ['A: [sesame]', 'A: "sesame', 'A: *sesame', 'cert-manager: {timeout: sesame}']) {
      expect(() => load(content)).toThrow(/^(?!.*sesame)/s);
    }
  });
});
