import { describe, expect, it } from 'vitest';
import { judgeRegistration, judgeRenewal } from './approval.ts';
import { CERTIFICATE_SECONDS, USAGES } from './certificate.ts';

const AGENT = 'fleetkeel:agent:edge:r1';
const token = { member: 'edge', registration: 'r1', spentOn: undefined };
const naming = (...subject) => ({ contents: { subject, hasExtensions: false } });
const sound = {
  uid: 'u',
  user: AGENT,
  usages: USAGES,
  seconds: CERTIFICATE_SECONDS,
  clusterId: 'c',
  ...naming(['CN', AGENT]),
};
const cluster = (spec, metadata = {}) => ({
  metadata: { name: 'edge', annotations: { 'fleetkeel.io/registration': 'r1' }, ...metadata },
  spec: { id: 'c', syncMode: 'Pull', ...spec },
});

const MALFORMED = [
  ['an earlier registration', naming(['CN', 'fleetkeel:agent:edge:r0'])],
  ['a group', naming(['CN', AGENT], ['O', 'system:masters'])],
  ['a second name', naming(['CN', AGENT], ['CN', 'admin'])],
  ['another user', naming(['CN', 'admin'])],
  ['extensions', { contents: { ...sound.contents, hasExtensions: true } }],
  ['a use as a server', { usages: [...USAGES, 'server auth'] }],
  ['a longer life', { seconds: CERTIFICATE_SECONDS + 1 }],
  ['no limit on its life', { seconds: undefined }],
  ['nothing readable', { contents: undefined }],
];

describe('a registration', () => {
  const reasonFor = (change, record = token, found = {}) =>
    judgeRegistration({ ...sound, ...change }, record, found)?.[0];

  it.each(MALFORMED)('that asks for %s is denied', (_what, change) => {
    expect(reasonFor(change)).toBe('WrongSubject');
  });

  it('needs a token for its own name that no other request has used', () => {
    expect(reasonFor({})).toBeUndefined();
    expect(reasonFor({}, { ...token, spentOn: 'u' })).toBeUndefined();
    expect(reasonFor({}, { ...token, spentOn: 'another' })).toBe('TokenUsed');
    expect(reasonFor({}, { ...token, member: 'other' })).toBe('WrongName');
    expect(judgeRegistration(sound, undefined, {})[0]).toBe('TokenExpired');
  });

  it.each([
    ['itself', { existing: cluster(), twin: cluster() }, undefined],
    ['a record that waits for its cluster', { existing: cluster({ id: undefined }) }, undefined],
    ['another cluster', { existing: cluster({ id: 'other' }) }, 'NameTaken'],
    [
      'a push member of unknown identity',
      { existing: cluster({ id: undefined, syncMode: 'Push' }) },
      'NameTaken',
    ],
    ['itself in push mode', { existing: cluster({ syncMode: 'Push' }) }, 'WrongMode'],
    ['itself leaving', { existing: cluster({}, { deletionTimestamp: 'now' }) }, 'Leaving'],
    ['itself under another name', { twin: cluster({}, { name: 'other' }) }, 'DuplicateCluster'],
  ])('that finds %s is judged by that', (_what, found, reason) => {
    expect(reasonFor({}, token, found)).toBe(reason);
  });
});

describe('a renewal', () => {
  it.each(MALFORMED)('that asks for %s is denied', (_what, change) => {
    expect(judgeRenewal({ ...sound, ...change }, cluster())[0]).toBe('WrongSubject');
  });

  it("is for the member's present registration alone", () => {
    expect(judgeRenewal(sound, cluster())).toBeUndefined();
    const again = cluster({}, { annotations: { 'fleetkeel.io/registration': 'r2' } });
    for (const record of [
      undefined,
      again,
      cluster({ syncMode: 'Push' }),
      cluster({}, { deletionTimestamp: 'now' }),
    ]) {
      expect(judgeRenewal(sound, record)[0]).toBe('Revoked');
    }
  });
});
