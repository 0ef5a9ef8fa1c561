import { createServer } from 'node:http';
import { describe, expect, it } from 'vitest';
import {
  admin,
  allow,
  clustersProxy,
  newAccount,
  newNamespace,
  newPerson,
  soon,
  startGateway,
} from '../../../test/support/gateway.ts';
import { uniqueName } from '../../../test/support/kube-cluster.ts';
import { authority, listen } from '../../../test/support/kube-servers.ts';
import { openTcp } from '../../../test/support/tunnel.ts';
import { ManualClock } from '../../testing/index.ts';
import { encodeCaller } from './users.ts';

/** A gateway whose members are a plain HTTP server, which sees all that would cross the tunnel. */
async function startWithMockMember(handle = (_request, response) => response.end('ok'), options = {}) {
  const requests = [];
  const member = createServer((request, response) => {
    requests.push(request);
    handle(request, response);
  });
  const { port } = await listen(member);
  return { ...(await startGateway({ dial: () => openTcp(port), ...options })), requests, member };
}

describe('the member sees', () => {
  it("a certificate's user and groups, prefixed", async () => {
    const { whoIs, callers } = await startGateway();
    const person = await newPerson({ name: 'zoë@example.com', groups: [callers, 'system:masters'] });
    const { username, groups } = (await whoIs(person)).json.status.userInfo;
    expect(username).toBe('fleet:zoë@example.com');
    expect(groups.toSorted()).toEqual(
      [
        `fleet:${callers}`,
        'fleet:system:masters',
        'fleet:system:authenticated',
        'system:authenticated',
      ].toSorted(),
    );
  });

  it("a token's user, prefixed, whatever the caller claims in headers", async () => {
    const [{ whoIs }, account] = [await startGateway(), await newAccount()];
    await allow(account.name, [clustersProxy()]);
    const claims = {
      'fleetkeel-caller': encodeCaller({ username: 'root', groups: [] }),
      'x-remote-user': 'root',
    };
    expect((await whoIs(account, claims)).json.status.userInfo.username).toBe(`fleet:${account.name}`);
  });

  it("none of the caller's credentials", async () => {
    const [{ ask, requests }, account] = [await startWithMockMember(), await newAccount()];
    await allow(account.name, [clustersProxy()]);
    const inProtocol = `base64url.bearer.authorization.k8s.io.${Buffer.from(account.token).toString('base64url')}`;
    const headers = {
      cookie: 'a=b',
      'proxy-authorization': 'x',
      'sec-websocket-protocol': `${inProtocol}, v5`,
      own: '1',
    };
    expect((await ask(account, '/edge/api?watch=1', { headers })).status).toBe(200);
    expect(requests[0].url).toBe('/api?watch=1');
    expect({ ...requests[0].headers }).toEqual({
      host: 'edge',
      connection: 'keep-alive',
      'fleetkeel-caller': expect.any(String),
      'sec-websocket-protocol': 'v5',
      own: '1',
    });
    const caller = JSON.parse(Buffer.from(requests[0].headers['fleetkeel-caller'], 'base64url').toString());
    expect(Object.keys(caller)).toEqual(['username', 'groups']);
  });
});

describe('a caller', () => {
  it("without the fleet API's credentials is refused, and nothing is dialled", async () => {
    const { ask, dials, callers } = await startGateway();
    const groups = [callers];
    const strangers = [
      {},
      { token: 'made-up' },
      await newAccount('default', { audiences: ['elsewhere'] }),
      await newPerson({ groups, by: authority }),
      await newPerson({ groups, now: Date.now() - 2 * 86_400_000 }),
      await newPerson({ groups, usages: ['server'] }),
    ];
    const answers = await Promise.all(strangers.map((stranger) => ask(stranger, '/edge/api')));
    expect(answers.map(({ status, message }) => `${status} ${message}`)).toEqual([
      '401 Present a bearer token or a client certificate of the fleet API',
      '401 The fleet API does not accept this token; it is wrong or has expired',
      '401 The fleet API does not accept this token; it is wrong or has expired',
      "401 The client certificate is refused: it is not from the fleet API's client CA",
      '401 The client certificate is refused: it has expired',
      '401 The client certificate is refused: it is not meant for a client',
    ]);
    expect(dials).toEqual([]);
  });

  it('needs clusters/proxy on that member, with the verb of the request', async () => {
    const [{ ask, dials }, person] = [await startWithMockMember(), await newPerson()];
    await allow(person.name, [clustersProxy(['get'], ['edge'])]);
    const upgrade = { headers: { connection: 'Upgrade', upgrade: 'websocket' } };
    const refused = [
      await ask(person, '/other/api'),
      await ask(person, '/edge/api', { method: 'DELETE' }),
      await ask(person, '/edge/api', upgrade),
    ];
    expect(refused.map(({ status, message }) => [status, ...message.match(/"\w+"|cannot \w+/g)])).toEqual([
      [403, '"other"', 'cannot get'],
      [403, '"edge"', 'cannot delete'],
      [403, '"edge"', 'cannot create'],
    ]);
    expect(dials).toEqual([]);
    expect((await ask(person, '/edge/api')).status).toBe(200);
  });

  it('whose right is taken away is refused within 10 s', async () => {
    const clock = new ManualClock();
    const [{ ask }, person] = [await startWithMockMember(undefined, { clock }), await newPerson()];
    const binding = await allow(person.name, [clustersProxy()]);
    expect((await ask(person, '/edge/api')).status).toBe(200);
    await admin.delete(binding, binding.metadata);
    const spec = {
      user: person.name,
      resourceAttributes: {
        group: 'cluster.karmada.io',
        resource: 'clusters',
        subresource: 'proxy',
        verb: 'get',
      },
    };
    const review = {
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
      body: { spec },
    };
    await soon(async () => !(await admin.request(review)).status.allowed);
    await clock.advance(10_000);
    expect((await ask(person, '/edge/api')).status).toBe(403);
  });

  it('has on the member only what the member gives the prefixed name', async () => {
    const [{ ask, caller }, namespace] = [await startGateway(), await newNamespace()];
    const reading = [{ apiGroups: [''], resources: ['secrets'], verbs: ['list'] }];
    const path = `/edge/api/v1/namespaces/${namespace}/secrets`;
    await allow(caller.name, reading, namespace);
    expect((await ask(caller, path)).status).toBe(403);
    await allow(`fleet:${caller.name}`, reading, namespace);
    expect((await ask(caller, path)).json.kind).toBe('SecretList');
  });

  it('may act as another only in every respect that the member allows', async () => {
    const { whoIs, caller } = await startGateway();
    const other = uniqueName('other');
    await allow(`fleet:${caller.name}`, [
      { apiGroups: [''], resources: ['users'], resourceNames: [other], verbs: ['impersonate'] },
    ]);
    const asOther = (headers) => whoIs(caller, { 'impersonate-user': other, ...headers });
    expect((await asOther()).json.status.userInfo.username).toBe(other);
    const refused = await Promise.all([
      asOther({ 'impersonate-group': 'system:masters' }),
      asOther({ 'impersonate-uid': '0' }),
      asOther({ 'impersonate-extra-scopes': 'all' }),
      whoIs(caller, { 'impersonate-user': 'system:serviceaccount:kube-system:default' }),
      whoIs(caller, { 'impersonate-group': 'system:masters' }),
    ]);
    expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 403, 400]);
  });
});

describe('a request', () => {
  it.each([
    ['/', {}, "must start with a member's name"],
    ['/Edge/api', {}, "must start with a member's name"],
    ['/edge/../other/api', {}, 'must not have "." or ".."'],
    ['/edge/%2e%2e%2fother', {}, 'must not have "." or ".."'],
    ['/edge/api', { connection: 'Upgrade', upgrade: 'h2c' }, 'only to WebSocket or SPDY'],
  ])('for %s with %j is refused as malformed', async (path, headers, reason) => {
    const { ask, caller, dials } = await startWithMockMember();
    expect(await ask(caller, path, { headers })).toMatchObject({
      status: 400,
      message: expect.stringContaining(reason),
    });
    expect(dials).toEqual([]);
  });

  it('shares its connection with the next for that member, and with none for another', async () => {
    const { ask, caller, dials } = await startWithMockMember();
    for (const member of ['edge', 'edge', 'other', 'edge']) await ask(caller, `/${member}/api`);
    expect(dials.map(({ member }) => member)).toEqual(['edge', 'other']);
  });

  it('is redirected within its member, and nowhere else', async () => {
    const { ask, caller } = await startWithMockMember(({ headers }, response) =>
      response.writeHead(302, { location: headers.to, 'set-cookie': 'a=b' }).end(),
    );
    const redirect = (to) => ask(caller, '/edge/api/', { headers: { to } });
    const { headers } = await redirect('../../../other/api');
    expect([headers.location, headers['set-cookie']]).toEqual(['/edge/other/api', undefined]);
    expect(headers['content-security-policy']).toBe('sandbox');
    expect((await redirect('https://elsewhere.invalid/')).status).toBe(502);
  });

  it('whose answer breaks off does not look whole', async () => {
    const { ask, caller } = await startWithMockMember((_request, response) =>
      response.write('a part', () => response.destroy()),
    );
    await expect(ask(caller, '/edge/api')).rejects.toThrow(/aborted|hang up/);
  });

  it('is asked to try again while the server has no fleet API', async () => {
    const { ask, caller, problems } = await startGateway({ fleet: null });
    expect(await ask(caller, '/edge/api')).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
    expect(problems('ready')).toEqual(['The user server has no access to the fleet API yet']);
  });
});
