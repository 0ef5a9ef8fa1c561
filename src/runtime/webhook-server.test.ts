import { expect, test } from 'vitest';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { Client } from '../kube/index.ts';
import { createAuthority, issueCertificate } from '../pki/certificates.ts';
import { freePort } from '../testing/ports.ts';
import { validating } from './admission.ts';
import { serveWebhooks } from './webhook-server.ts';

async function identity(port) {
  const authority = await createAuthority('test', 1);
  const pair = await issueCertificate(authority, {
    commonName: 'hook',
    hosts: ['127.0.0.1'],
    usages: ['server'],
    days: 1,
  });
  const client = new Client({ server: `https://127.0.0.1:${port}`, ca: authority.certificate });
  return { pair, post: (body, path = '/check') => client.request({ method: 'POST', path, body }) };
}

const review = (name) => ({ request: { uid: 'one', object: { metadata: { name } } } });

test('webhooks are served once there is a certificate, which can be replaced, and bad calls harm nothing', async () => {
  const { scope, problems, logs } = openScope();
  const port = await freePort();
  const check = validating(async ({ metadata }) => {
    if (metadata.name === 'throws') throw new Error('a secret detail');
    return metadata.name === 'bad' ? 'It is bad' : undefined;
  });
  const serveWith = await serveWebhooks(scope, { host: '127.0.0.1', port, webhooks: { '/check': check } });
  expect(problems('ready')).toHaveLength(1);

  const [first, second] = [await identity(port), await identity(port)];
  serveWith(first.pair);
  expect(problems('ready')).toEqual([]);
  expect((await first.post(review('good'))).response).toEqual({ uid: 'one', allowed: true });

  serveWith(second.pair);
  await expect(second.post({ request: {} })).rejects.toMatchObject({ code: 400 });
  await expect(second.post(review('good'), '/constructor')).rejects.toMatchObject({ code: 404 });
  await expect(second.post(review('throws'))).rejects.toThrow('see its log');
  expect(logs.map(({ msg }) => msg)).toEqual(['a secret detail']);
  await expect(second.post(review('x'.repeat(64 * 1024 * 1024)))).rejects.toMatchObject({ code: 413 });
  expect((await second.post(review('bad'))).response).toMatchObject({
    allowed: false,
    status: { message: 'It is bad' },
  });
});
