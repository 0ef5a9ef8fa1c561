import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeFile } from 'node:fs/promises';
import { encodeNumber, Reader, readSections, writeSections } from '../../dist/policy/wasm/sections.js';
import { moduleAt, moduleBytes } from '../../test/support/policy-modules.js';

// One rule, that no container is privileged, in each of the languages.

export const EXPRESSION = 'object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))';

export const CEL = {
  module: 'ghcr.io/kubewarden/policies/cel-policy',
  settings: { validations: [{ expression: EXPRESSION, message: 'privileged' }] },
};
export const WAPC = { module: moduleAt('no-privileged') };
export const LOOPING = { module: moduleAt('probe'), settings: { action: 'loop' } };

export function podOf({ privileged = false, namespace = 'default' } = {}) {
  const container = (name) => ({
    name,
    image: `registry.example.com/shop/${name}:1.4.2`,
    ports: [{ name, containerPort: 8000 + name.length, protocol: 'TCP' }],
    env: Array.from({ length: 8 }, (_, index) => ({
      name: `SETTING_${index}`,
      value: `value-of-setting-${index}`,
    })),
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: { httpGet: { path: '/ready', port: name }, periodSeconds: 10, timeoutSeconds: 1 },
    securityContext: { privileged, runAsNonRoot: true, capabilities: { drop: ['ALL'] } },
  });
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, name: 'web', labels: { app: 'web', owner: 'shop', tier: 'front' } },
    spec: {
      containers: [container('web'), container('proxy')],
      restartPolicy: 'Always',
      dnsPolicy: 'ClusterFirst',
    },
  };
}

export function reviewOf(object) {
  const [kind, resource] = [
    { group: '', version: 'v1', kind: 'Pod' },
    { group: '', version: 'v1', resource: 'pods' },
  ];
  const request = {
    uid: '7d1f1c0e-3c52-4b0e-9d55-0c6a4e1b2f90',
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    name: object.metadata.name,
    namespace: object.metadata.namespace,
    operation: 'CREATE',
    userInfo: { username: 'bench', groups: ['system:authenticated'] },
    object,
    oldObject: null,
    dryRun: false,
  };
  return Buffer.from(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }));
}

/** Half CEL and half waPC. Each module has an export of its own, so that no two can share their compiled code. */
export async function manyPolicies(count, folder, given) {
  const bytes = given ? readFileSync(given.path) : moduleBytes('no-privileged');
  const entries = Array.from({ length: count }, async (_, index) => {
    if (index % 2 === 0) return [`policy-${index}`, CEL];
    const path = join(folder, `${index}.wasm`);
    await writeFile(path, withExport(bytes, `copy-${index}`));
    return [`policy-${index}`, { module: `file://${path}`, settings: given?.settings }];
  });
  return Object.fromEntries(await Promise.all(entries));
}

function withExport(bytes, name) {
  const EXPORTS = 7;
  const sections = readSections(bytes).map(({ id, content }) => {
    if (id !== EXPORTS) return { id, content };
    const reader = new Reader(content);
    const count = Buffer.from(encodeNumber(reader.number() + 1));
    // The memory again, under this name.
    return {
      id,
      content: Buffer.concat([
        count,
        reader.rest(),
        Buffer.from([name.length]),
        Buffer.from(name),
        Buffer.from([2, 0]),
      ]),
    };
  });
  return writeSections(sections);
}
