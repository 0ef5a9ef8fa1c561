import { expect, test } from 'vitest';
import { admin, config } from '../../test/support/runtime-cluster.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { Cluster } from '../api/index.ts';
import { forEachMember } from '../delivery/member.ts';
import { Namespace, Secret, typeMeta } from '../kube/index.ts';
import { secretText } from '../kube/secrets.ts';
import { Connection, installKinds } from '../runtime/index.ts';
import { consistently, eventually, ManualClock } from '../testing/index.ts';
import { grantAccess } from './access.ts';
import { keepTokenFresh } from './renewal.ts';
import { renewalOf, requestToken, tokenSecondsOf } from './token.ts';

const tokenWith = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.signature`;
const sub = 'system:serviceaccount:fleetkeel-system:fleetkeel-edge-1234';

test('a token is due after an eighth of its life, or of a shorter one that is wanted now', () => {
  const token = tokenWith({ sub, iat: 1000, exp: 1000 + 8000 });
  expect(renewalOf(token, 86_400)).toEqual({
    account: 'fleetkeel-edge-1234',
    dueAt: 2_000_000,
    everyMs: 1_000_000,
  });
  expect(renewalOf(token, 800).dueAt).toBe(1_100_000);
});

test.each([
  ['one that never expires', tokenWith({ sub })],
  ["another account's", tokenWith({ sub: 'system:serviceaccount:karmada-cluster:edge', iat: 1, exp: 2 })],
  ['one that is no JWT', 'opaque'],
])('a token that someone else supplied is left alone: %s', (_what, token) => {
  expect(renewalOf(token, 600)).toBeUndefined();
});

test('a lifetime that Kubernetes would refuse counts as none', () => {
  const secondsFor = (text) =>
    tokenSecondsOf({ metadata: { annotations: { 'fleetkeel.io/token-seconds': text } } });
  expect(['600', '599', 'soon', '1e12'].map(secondsFor)).toEqual([600, 86_400, 86_400, 31_536_000]);
});

test('the hub trades its token for the next when it is due, over the same connection', async () => {
  // The one API server is both the fleet API and the member.
  const credentials = { namespace: 'karmada-cluster', name: 'renewing' };
  await installKinds(admin, [Cluster]);
  await admin.apply({ ...typeMeta(Namespace), metadata: { name: credentials.namespace } });
  await grantAccess(admin, 'fleetkeel-renewing');
  const first = await requestToken(admin, 'fleetkeel-renewing', 800);
  await admin.apply({
    ...typeMeta(Secret),
    metadata: credentials,
    stringData: { token: first, caBundle: config.ca },
  });
  const cluster = await admin.apply({
    ...typeMeta(Cluster),
    metadata: { name: 'renewing', annotations: { 'fleetkeel.io/token-seconds': '800' } },
    spec: { syncMode: 'Push', apiEndpoint: config.server, secretRef: credentials },
  });
  const ready = {
    type: 'Ready',
    status: 'True',
    reason: 'ClusterReady',
    message: '',
    lastTransitionTime: '2026-01-01T00:00:00Z',
  };
  await admin.patch(
    Cluster,
    cluster.metadata,
    { status: { conditions: [ready] } },
    { subresource: 'status' },
  );
  for await (const { type } of admin.watch(Cluster)) if (type === 'alive') break;

  const clock = new ManualClock();
  const { scope } = openScope({ clock });
  const fleet = new Connection(scope, config);
  const started = [];
  forEachMember(scope, fleet, (member) => {
    started.push(member);
    keepTokenFresh(member, fleet);
  });
  const stored = async () => secretText(await admin.get(Secret, credentials), 'token');
  const expectStill = (token) =>
    consistently(stored, (found) => expect(found).toBe(token), { timeoutMs: 300 });
  await eventually(() => started.length > 0);
  await clock.advance(80_000);
  await expectStill(first);

  await clock.advance(20_000);
  const second = await eventually(stored, (token) => token !== first);
  const { iat, exp } = JSON.parse(Buffer.from(second.split('.')[1], 'base64url').toString());
  expect(exp - iat).toBe(800);
  // By this clock the new token is due already, which must not start a loop.
  await clock.advance(61_000);
  await expectStill(second);

  const review = { method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body: {} };
  const { status } = await started[0].connect().client.request(review);
  const { jti } = JSON.parse(Buffer.from(second.split('.')[1], 'base64url').toString());
  expect(status.userInfo.extra['authentication.kubernetes.io/credential-id']).toEqual([`JTI=${jti}`]);
  expect(started).toHaveLength(1);
});
