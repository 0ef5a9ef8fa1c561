import { expect, it } from 'vitest';
import { inNewNamespace } from '../../../test/support/kube-cluster.ts';
import { Secret } from '../../kube/index.ts';
import { Refused } from '../tunnel/ends.ts';
import { enrolmentIn, holderOf, newEnrolment, redeem } from './enrolments.ts';

const member = (id, registration?) => ({
  metadata: { name: 'edge', annotations: { 'fleetkeel.io/registration': registration } },
  spec: { id },
});

async function enrolled() {
  const { client, namespace } = await inNewNamespace();
  const secret = await client.create(newEnrolment(namespace, member('one')));
  const latest = () => client.get(Secret, secret.metadata);
  return { client, secret, latest, token: enrolmentIn(secret).token };
}

it('a wrong token changes nothing, and is not told from a wrong name', async () => {
  const { client, secret, latest, token } = await enrolled();
  const refusal = new Refused("That is not the member's token, or there is no such member");
  await expect(redeem(client, secret, 'guess', 'key')).rejects.toThrow(refusal);
  await expect(redeem(client, undefined, token, 'key')).rejects.toThrow(refusal);
  expect(await latest()).toEqual(secret);
});

it('replicas that spend a token on one key at once give one id', async () => {
  const { client, secret, latest, token } = await enrolled();
  const ids = await Promise.all([1, 2, 3].map(() => redeem(client, secret, token, 'key')));
  expect(new Set(ids)).toEqual(new Set([enrolmentIn(await latest()).id]));
});

it("a second key is refused, and the token that replaces the spent one revokes the first key's id", async () => {
  const { client, secret, latest, token } = await enrolled();
  const stolen = await redeem(client, secret, token, 'first key');
  await expect(redeem(client, secret, token, 'second key')).rejects.toThrow('spent on another key');
  const replaced = await latest();
  await expect(redeem(client, replaced, token, 'first key')).rejects.toThrow(Refused);
  const id = await redeem(client, replaced, enrolmentIn(replaced).token, 'second key');
  expect(id).not.toBe(stolen);
  expect(enrolmentIn(await latest()).id).toBe(id);
});

it('another cluster or registration under the same name is another holder', () => {
  expect(
    new Set([member('one'), member('two'), member('one', 'a'), member('one', 'b')].map(holderOf)).size,
  ).toBe(4);
});
