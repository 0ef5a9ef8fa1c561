import { join } from 'node:path';
import { setTimeout as rest } from 'node:timers/promises';
import { Cluster, PropagationPolicy } from 'fleetkeel/api';
import { Deployment, loadConfig, typeMeta } from 'fleetkeel/kube';
import { isReady } from '../../dist/delivery/member.js';
import { survey } from '../../dist/members/survey.js';
import { untilIdle } from '../dispatch/restart.js';
import { watch } from '../dispatch/watch.js';
import { writeMany } from '../dispatch/workload.js';
import { countHubWrites } from '../dispatch/writes.js';
import { sum } from '../usage.js';
import { LightAgents } from './agents.js';
import { measureInspection } from './inspect.js';

const NAMESPACE = 'default';
const REPLICAS = 2;
// Longer than a member may be silent, so that one which the hub has lost would show.
const IDLE_SECONDS = 35;
// Hearing hundreds of agents is never free.
const IDLE_CPU_SHARE = 0.15;

/** Takes one empty sandbox through a fleet's life: members register, get workloads, get updates, and rest. */
export async function measure(sandbox, members, workloads) {
  const { fleet } = sandbox;
  const configOf = (context) => loadConfig({ path: join(sandbox.home, 'kubeconfig'), context });
  const facts = await survey(sandbox.connect(configOf('management')), {});
  const agents = new LightAgents(fleet, configOf('fleet'), facts);
  const clusters = await watch(fleet, Cluster, {});
  const templates = await watch(fleet, Deployment, { namespace: NAMESPACE });
  const lost = new Set();
  clusters.each((cluster) => isReady(cluster) === false && lost.add(cluster.metadata.name));

  async function timed(title, step) {
    console.error(`${members} members: ${title}`);
    const [before, startedAt] = [await sandbox.usageOf('hub'), performance.now()];
    await step();
    const seconds = (performance.now() - startedAt) / 1000;
    return { seconds, cpuSeconds: (await sandbox.usageOf('hub')).cpuSeconds - before.cpuSeconds };
  }

  /** From the first write until each template's status says that every replica is of this version, and ready. */
  function rollOut(version) {
    const isDone = ({ metadata, spec, status }) =>
      versionOf({ spec }) === version &&
      status.observedGeneration === metadata.generation &&
      status.readyReplicas === members * REPLICAS;
    return Promise.all([
      agents.untilReceived(members * workloads, (manifest) => versionOf(manifest) === version),
      templates.until(workloads, isDone),
      writeMany(workloads, (index) => fleet.apply(workload(index, version))),
    ]);
  }

  try {
    const register = await timed('registering', () =>
      Promise.all([
        clusters.until(members, (cluster) => isReady(cluster) && cluster.status.nodeSummary),
        writeMany(members, (index) => agents.add(`edge-${index}`)),
      ]),
    );
    await fleet.create(policy());
    await untilIdle(sandbox, IDLE_CPU_SHARE);
    const deliver = await timed('delivering', () => rollOut('first'));
    const update = await timed('updating', () => rollOut('second'));
    await untilIdle(sandbox, IDLE_CPU_SHARE);
    const idleWrites = await countHubWrites(fleet);
    const idle = await timed('resting', () => rest(IDLE_SECONDS * 1000));
    idle.writes = sum(Object.values(await idleWrites()));
    const { peakMiB } = await sandbox.usageOf('hub');

    console.error(`${members} members: plan and why`);
    const updated = Array.from({ length: workloads }, (_, index) => workload(index, 'planned'));
    const inspection = await measureInspection(sandbox, { members, updated, policy: policy() });

    console.error(`${members} members: restarting the hub`);
    const restart = await measureRestart(sandbox, agents, members);
    const apiServerPeakMiB = (await sandbox.usageOf('fleet')).peakMiB;
    return {
      members,
      register,
      deliver,
      update,
      idle,
      inspection,
      restart,
      peakMiB,
      apiServerPeakMiB,
      lost: lost.size,
    };
  } finally {
    clusters.stop();
    templates.stop();
    await agents.stop();
  }
}

/** From starting the hub until every agent has an edit that was made while it was down. */
async function measureRestart(sandbox, agents, members) {
  await sandbox.fleetkeel('sandbox', 'stop', 'hub');
  await sandbox.fleet.apply(workload(0, 'third'));
  const startedAt = performance.now();
  const [arrivedAt] = await Promise.all([
    agents
      .untilReceived(members, (manifest) => versionOf(manifest) === 'third')
      .then(() => performance.now()),
    sandbox.fleetkeel('sandbox', 'start', 'hub'),
  ]);
  const { peakMiB, cpuSeconds } = await untilIdle(sandbox, IDLE_CPU_SHARE);
  return { seconds: (arrivedAt - startedAt) / 1000, cpuSeconds, peakMiB };
}

function workload(index, version) {
  const labels = { app: `web-${index}` };
  const container = {
    name: 'web',
    image: 'registry.example/web:1',
    ports: [{ containerPort: 8080 }],
    resources: { requests: { cpu: '100m', memory: '64Mi' } },
  };
  return {
    ...typeMeta(Deployment),
    metadata: { namespace: NAMESPACE, name: labels.app, labels },
    spec: {
      replicas: REPLICAS,
      selector: { matchLabels: labels },
      template: { metadata: { labels: { ...labels, version } }, spec: { containers: [container] } },
    },
  };
}

function versionOf({ spec }) {
  return spec?.template?.metadata.labels.version;
}

function policy() {
  return {
    ...typeMeta(PropagationPolicy),
    metadata: { namespace: NAMESPACE, name: 'everywhere' },
    spec: { resourceSelectors: [typeMeta(Deployment)] },
  };
}
