import { applyPatch } from 'rfc6902';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createAuthority, issueCertificate } from '../../../src/pki/certificates.ts';
import { eventually } from '../../../src/testing/index.ts';
import { moduleAt } from '../../support/policy-modules.js';
import { cel, podOf, reviewOf, startServer } from '../../support/policy-server.js';

const noPrivileged = { module: moduleAt('no-privileged') };
const addLabel = { module: moduleAt('add-label'), settings: { owner: 'shop' } };
const POLICIES = {
  protect: noPrivileged,
  monitor: { ...noPrivileged, policyMode: 'monitor' },
  reworded: { ...noPrivileged, message: 'See the wiki' },
  mutating: { ...addLabel, allowedToMutate: true },
  'not-mutating': addLabel,
  'monitored-mutating': { ...addLabel, allowedToMutate: true, policyMode: 'monitor' },
  'bad-settings': { module: moduleAt('add-label') },
  'monitored-bad-settings': { module: moduleAt('add-label'), policyMode: 'monitor' },
  'no-module': { settings: {} },
  cel: cel("object.metadata.name != 'bad'", { message: 'a bad name' }),
  probe: { module: moduleAt('probe') },
  group: {
    expression: 'safe() || named()',
    message: 'Neither',
    policies: { safe: noPrivileged, named: cel("object.metadata.name == 'debug'") },
  },
  wasi: { module: moduleAt('command'), settings: { host: 'localhost' }, hostCapabilities: ['net/*'] },
  'wasi-refused': { module: moduleAt('command'), settings: { host: 'localhost' } },
  'wasi-exits': { module: moduleAt('command') },
  opa: { module: moduleAt('opa'), settings: { limit: 3 } },
  gatekeeper: { module: moduleAt('gatekeeper'), settings: { limit: 3 } },
};
const [plain, privileged] = [podOf('web'), podOf('web', { privileged: true })];
let server;

beforeAll(async () => (server = await startServer(POLICIES)) && undefined);
afterAll(() => server.stop());

test('a waPC module admits and denies, in an AdmissionReview', async () => {
  expect(await server.send('/validate/protect?timeout=10s', reviewOf(plain))).toEqual({
    status: 200,
    body: {
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: { uid: 'the-uid', allowed: true },
    },
  });
  expect(await server.review('protect', privileged)).toEqual({
    uid: 'the-uid',
    allowed: false,
    status: { message: 'the container main is privileged' },
  });
  expect((await server.review('reworded', privileged)).status).toEqual({
    message: 'See the wiki',
    details: { causes: [{ message: 'the container main is privileged' }] },
  });
});

test('monitor mode admits, logs and counts, and /audit gives the verdict itself', async () => {
  expect(await server.review('monitor', podOf('watched', { privileged: true }))).toEqual({
    uid: 'the-uid',
    allowed: true,
  });
  expect(await server.review('monitored-mutating', plain)).toEqual({ uid: 'the-uid', allowed: true });
  expect((await server.send('/audit/monitor', reviewOf(privileged))).body.response.allowed).toBe(false);
  await eventually(() => /"policy":"monitor".*"name":"watched".*is privileged/.test(server.log));
  expect(await (await server.plain('/metrics')).text()).toContain(
    'fleetkeel_policy_evaluations_total{policy="monitor",route="validate",mode="monitor",outcome="denied"} 1',
  );
});

test('a mutation is a JSON Patch, and a denial where it is not allowed', async () => {
  const { patchType, patch } = await server.review('mutating', plain);
  const mutated = JSON.parse(JSON.stringify(plain));
  applyPatch(mutated, JSON.parse(Buffer.from(patch, 'base64').toString()));
  expect([patchType, mutated.metadata.labels]).toEqual(['JSONPatch', { owner: 'shop' }]);
  expect(await server.review('mutating', mutated)).toEqual({ uid: 'the-uid', allowed: true });

  expect(await server.review('not-mutating', plain)).toEqual({
    uid: 'the-uid',
    allowed: false,
    status: {
      message: expect.stringContaining(
        'Request rejected by policy not-mutating. The policy attempted to mutate',
      ),
    },
  });
  expect(
    (await server.review('mutating', null, { operation: 'DELETE', oldObject: plain })).status.message,
  ).toContain('being deleted');
});

test('CEL is evaluated with no download', async () => {
  expect((await server.review('cel', plain)).allowed).toBe(true);
  expect((await server.review('cel', podOf('bad'))).status).toEqual({ code: 400, message: 'a bad name' });
});

test('a group gives its own message, and those of the members that refused', async () => {
  expect((await server.review('group', podOf('debug', { privileged: true }))).allowed).toBe(true);
  expect((await server.review('group', privileged)).status).toEqual({
    message: 'Neither',
    details: {
      causes: [
        { field: 'spec.policies.safe', message: 'the container main is privileged' },
        { field: 'spec.policies.named', message: expect.stringContaining('failed expression') },
      ],
    },
  });
});

test('/validate_raw takes any JSON, and passes on warnings, annotations and codes', async () => {
  const answer = {
    accepted: false,
    message: 'é "quoted"',
    code: 418,
    warnings: ['hot'],
    audit_annotations: { tea: 'yes' },
  };
  expect(await server.send('/validate_raw/probe', { request: { action: 'answer', answer } })).toEqual({
    status: 200,
    body: {
      response: {
        uid: '',
        allowed: false,
        status: { message: 'é "quoted"', code: 418 },
        warnings: ['hot'],
        auditAnnotations: { tea: 'yes' },
      },
    },
  });
});

test('a WASI program reads stdin, calls its host, and fails by its exit status', async () => {
  expect((await server.review('wasi', plain)).allowed).toBe(true);
  expect((await server.review('wasi-refused', plain)).status.message).toContain(
    "access to the 'net/v1/dns_lookup_host' host capability",
  );
  expect((await server.review('wasi-exits', plain)).status).toEqual({
    code: 500,
    message: 'The module exited with status 3: there is no host',
  });
});

test('OPA and Gatekeeper modules each get their own form of input', async () => {
  const given = async (id) => JSON.parse((await server.review(id, plain)).status.message);
  const request = JSON.parse(JSON.stringify(reviewOf(plain).request));
  expect(await given('opa')).toEqual({ input: { request }, data: { limit: 3 } });
  expect(await given('gatekeeper')).toEqual({
    input: { review: request, parameters: { limit: 3 } },
    data: {},
  });
});

test('a policy that did not load denies and says why, but not in monitor mode', async () => {
  expect((await server.report()).policies).toMatchObject({
    'bad-settings': { state: 'failed', message: 'The settings are not valid: owner is missing' },
    'no-module': { state: 'failed', message: expect.stringContaining('module: Invalid input') },
    protect: { state: 'loaded' },
  });
  expect((await server.review('bad-settings', plain)).status).toEqual({
    code: 500,
    message: expect.stringContaining('owner is missing'),
  });
  expect((await server.review('monitored-bad-settings', plain)).allowed).toBe(true);
});

test.each([
  ['a body that is not JSON', '/validate/protect', '{"request":', 400, 'not JSON'],
  ['an empty body', '/validate/cel', '', 400, 'not JSON'],
  ['JSON that is no review', '/audit/group', '[]', 400, 'no field request'],
  ['a review with no uid', '/validate/monitor', '{"request":{}}', 400, 'request.uid'],
  ['a bad review for a broken policy', '/validate/bad-settings', 'null', 400, 'no field request'],
  ['a review of 9 MiB', '/validate/protect', ' '.repeat(9 * 2 ** 20), 413, 'at most 8 MiB'],
  ['an unknown policy', '/validate/constructor', '{}', 404, 'no policy constructor'],
  ['an unknown route', '/mutate/protect', '{}', 404, 'no such route'],
  ['a GET', '/validate/protect', undefined, 405, 'POST'],
])('%s is refused, and the server stays up', async (_what, path, body, status, problem) => {
  expect(await server.send(path, body)).toMatchObject({
    status,
    body: { message: expect.stringContaining(problem) },
  });
  expect((await server.review('protect', plain)).allowed).toBe(true);
});

test('a body of no stated length, or nested without end, is refused too', async () => {
  const chunked = { headers: { 'transfer-encoding': 'chunked' } };
  expect((await server.send('/validate/cel', ' '.repeat(9 * 2 ** 20), chunked)).status).toBe(413);
  const nested = `{"request":{"uid":"u","object":${'['.repeat(200_000)}${']'.repeat(200_000)}}}`;
  for (const id of ['cel', 'protect']) {
    expect((await server.send(`/validate/${id}`, nested)).body.response).toMatchObject({
      uid: 'u',
      allowed: false,
    });
  }
});

describe('while it runs', () => {
  test('an edit that does not load leaves the earlier version in force, until monitor mode is asked for', async () => {
    const broken = cel('1 +');
    expect((await server.configure({ ...POLICIES, cel: broken })).cel).toMatchObject({
      state: 'failed',
      isEarlierServing: true,
    });
    expect((await server.review('cel', podOf('bad'))).status.message).toBe('a bad name');
    await server.configure({ ...POLICIES, cel: { ...broken, policyMode: 'monitor' } });
    expect((await server.review('cel', podOf('bad'))).allowed).toBe(true);
    await server.configure({ ...POLICIES, cel: { ...broken, policyMode: 'protect' } });
    expect((await server.review('cel', podOf('bad'))).allowed).toBe(true);
    await server.configure({ ...POLICIES, cel: cel('false', { message: 'mended' }) });
    expect((await server.review('cel', plain)).status.message).toBe('mended');
  });

  test('a damaged file changes nothing, and a policy that was removed goes', async () => {
    server.write('policies.yml', 'protect: [');
    await eventually(() => server.log.includes('What was read before stays in use'));
    expect((await server.review('protect', privileged)).allowed).toBe(false);
    server.write('policies.yml', `\uFEFFprotect:\r\n  module: ${noPrivileged.module}\r\n`);
    await eventually(
      () => server.send('/validate/cel', reviewOf(plain)),
      ({ status }) => status === 404,
    );
    expect((await server.review('protect', privileged)).status.message).toContain('is privileged');
  });

  test('a new certificate is served with no failed request', async () => {
    const { certificate } = await server.report();
    await server.renew();
    await eventually(
      () => server.send('/policies', undefined, { agent: false }),
      ({ body }) => body.certificate !== certificate,
    );
  });

  test('it goes on answering for a moment after SIGTERM, and then ends well', async () => {
    server.child.kill();
    expect((await server.review('protect', plain)).allowed).toBe(true);
    expect(await server.ended).toEqual([0, null]);
  });
});

test('a Docker config that cannot be used fails only the policies that need a download', async () => {
  const policies = { local: noPrivileged, remote: { module: 'registry://127.0.0.1:1/policy:v1' } };
  const damaged = await startServer(policies, { docker: { auths: 'none' } });
  onTestFinished(damaged.stop);
  expect(await damaged.configure({ ...policies, added: cel('true') })).toMatchObject({
    local: { state: 'loaded' },
    added: { state: 'loaded' },
    remote: { state: 'failed', message: expect.stringContaining('The Docker config is not valid') },
  });
});

test('with a client CA only its certificates get verdicts, and one namespace can be let in unseen', async () => {
  const authority = await createAuthority('clients', 1);
  const { certificate: cert, key } = await issueCertificate(authority, {
    commonName: 'api',
    usages: ['client'],
    days: 1,
  });
  const env = { KUBEWARDEN_ALWAYS_ACCEPT_ADMISSION_REVIEWS_ON_NAMESPACE: 'open' };
  const guarded = await startServer({ never: cel('false') }, { clientCa: authority.certificate, env });
  onTestFinished(guarded.stop);
  const isAllowedIn = async (namespace) =>
    (await guarded.send('/validate/never', reviewOf(podOf('a', { namespace })), { cert, key })).body.response
      .allowed;
  expect((await guarded.send('/validate/never', reviewOf(plain))).status).toBe(401);
  expect([await isAllowedIn('open'), await isAllowedIn('default')]).toEqual([true, false]);
});

test.each([
  ['- a list', {}, 'must be a map from ids to policies'],
  ['{}', { KUBEWARDEN_SIGSTORE_TRUST_CONFIG_PATH: '/a' }, 'sigstoreTrustConfig'],
  ['{}', { KUBEWARDEN_KEY_FILE: '/nonexistent' }, 'Cannot read /nonexistent'],
])('it does not start on %j with %j', async (policies, env, problem) => {
  const refused = await startServer(policies, { env });
  onTestFinished(refused.stop);
  expect(await refused.ended).toEqual([1, null]);
  await eventually(() => refused.log.includes(problem));
});
