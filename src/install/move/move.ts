import type { Client } from '../../kube/client.ts';
import { DetailedError } from '../../kube/errors.ts';
import { describeObject, groupKind } from '../../kube/object.ts';
import type { Catalog } from './catalog.ts';
import { copyAll, createNamespaces, namespacesIn } from './copies.ts';
import { readFolder, staleFiles, writeFolder } from './folder.ts';
import { inStages } from './graph.ts';
import { Hub } from './hub.ts';
import type { Journal } from './journal.ts';
import { isCluster } from './keys.ts';
import { leftBehind, planMove, type Item, type LeftBehind, type Plan } from './plan.ts';
import { changesBetween, sourceProblems } from './readiness.ts';
import { discardCopies } from './rollback.ts';
import type { Run } from './run.ts';
import { settleEarlier, transact } from './settle.ts';
import { bringToRest, discover } from './source.ts';
import { checkNames, checkTarget } from './target.ts';

export interface Outcome {
  namespace: string;
  /** The run only finished an earlier move, and has nothing to list. */
  resumed: boolean;
  items: Item[];
  leftBehind: LeftBehind[];
}

const MOST_COPIES = 3;

/** Moves the clusters of a namespace to another hub. Only a dry run can do without that. */
export async function moveToHub(from: Client, to: Client | undefined, run: Run): Promise<Outcome> {
  const source = new Hub(from, 'source');
  const target = to && new Hub(to, 'target');
  if (await settleEarlier(source, { source, target }, run)) return resumed(run);
  const outcome = await survey(source, run);
  const { plan } = outcome;
  refuse([...plan.problems, ...sourceProblems(plan), ...immovable(plan, await source.catalog())], run);
  if (!target) return outcome;
  const { problems, warnings } = await checkTarget(target, source, plan, run);
  warn(warnings, run);
  refuse(problems, run);
  if (run.dryRun) return outcome;

  let { items } = plan;
  await transact(source, { source, target }, run, async (journal) => {
    ({ items } = await copyAtRest(source, target, journal, plan, run));
    return items.filter(({ shared }) => !shared).map(({ object }) => object.metadata.uid ?? '');
  });
  return { ...outcome, items };
}

/** Saves the clusters of a namespace. They are paused meanwhile, and stay with their hub. */
export async function moveToFolder(from: Client, folder: string, run: Run): Promise<Outcome> {
  const source = new Hub(from, 'source');
  await settleEarlier(source, { source }, run);
  const outcome = await survey(source, run);
  let { plan } = outcome;
  const stale = (): Promise<string[]> => staleFiles(folder, run.namespace, objectsOf(plan));
  refuse([...plan.problems, ...sourceProblems(plan), ...(await stale())], run);
  if (run.dryRun) return outcome;

  await transact(source, { source }, run, async ({ entry }) => {
    run.progress('Pausing');
    plan = await bringToRest(source, entry.id, plan, run);
    refuse(await stale(), run);
    await writeFolder(folder, objectsOf(plan), await source.id(), run.signal);
    return undefined;
  });
  return { ...outcome, items: plan.items };
}

/** Creates the clusters that a folder holds. A namespace need only be named if it holds those of several. */
export async function moveFromFolder(
  folder: string,
  to: Client,
  options: Omit<Run, 'namespace'> & { namespace?: string | undefined },
): Promise<Outcome> {
  const { objects, hubs } = await readFolder(folder);
  const homes = namespacesIn(objects.some(isCluster) ? objects.filter(isCluster) : objects);
  const namespace = options.namespace ?? (homes.length === 1 ? homes[0] : undefined);
  if (namespace === undefined || !homes.includes(namespace)) {
    throw new Error(
      `Choose one of the namespaces in ${folder} with -n: ${homes.join(', ') || 'it has none'}`,
    );
  }
  const run = { ...options, namespace };
  const target = new Hub(to, 'target');
  if (await settleEarlier(target, { target }, run)) return resumed(run);

  const catalog = await target.catalog();
  const elsewhere = new Set<unknown>(homes.filter((other) => other !== namespace));
  const chosen = objects.filter(({ metadata }) => !elsewhere.has(metadata.namespace));
  const plan = planMove({ namespace, catalog, objects, chosen, otherClusters: [], labelledIn: [] });
  const isHome = hubs.size === 1 && hubs.has(await target.id());
  refuse([...plan.problems, ...(isHome ? [] : immovable(plan, catalog))], run);
  inStages(objectsOf(plan));
  const { problems, warnings, present } = await checkTarget(target, undefined, plan, run);
  warn(warnings, run);
  refuse(problems, run);
  const outcome = { namespace, resumed: false, items: plan.items, leftBehind: [] };
  if (run.dryRun) return outcome;

  await createNamespaces(target, [namespace]);
  await transact(target, { target }, run, async (journal) => {
    run.progress(`Creating ${plan.items.length - present.size} objects`);
    await copyAll(target, journal, plan, present, run);
    return [];
  });
  return outcome;
}

/** Gives the plan whose copies are on the target, and which a later reading of the source has confirmed. */
async function copyAtRest(source: Hub, target: Hub, journal: Journal, first: Plan, run: Run): Promise<Plan> {
  run.progress('Pausing');
  let latest = first;
  for (let attempt = 1; ; attempt++) {
    const plan = await bringToRest(source, journal.entry.id, latest, run);
    const { problems, present } = await checkNames(target, plan);
    refuse([...problems, ...immovable(plan, await source.catalog())], run);
    run.progress(`Copying ${plan.items.length - present.size} objects`);
    await copyAll(target, journal, plan, present, run);
    latest = planMove(await discover(source, run.namespace));
    const changed = changesBetween(plan, latest);
    if (changed.length === 0) return plan;
    if (attempt === MOST_COPIES) {
      throw new DetailedError(
        'These keep changing while they are copied; stop what writes to them:',
        changed,
      );
    }
    run.progress(`${changed[0]} has changed meanwhile; starting over`);
    await discardCopies(target, journal);
  }
}

async function survey(source: Hub, run: Run): Promise<Outcome & { plan: Plan }> {
  const { namespace } = run;
  const found = await discover(source, namespace);
  const plan = planMove(found);
  const everything = await source.list(await source.collectableKinds(), namespace, true);
  const left = leftBehind(plan, everything, found.catalog);
  warn(
    [
      ...plan.warnings,
      ...left.map(({ object, reason }) => `${describeObject(object)} is left behind: ${reason}`),
    ],
    run,
  );
  if (plan.items.every(({ shared }) => shared)) {
    const others = [...new Set(found.otherClusters.map(({ metadata }) => metadata.namespace))];
    const hint = others.length > 0 ? `; choose with -n among ${others.slice(0, 10).join(', ')}` : '';
    throw new Error(`There is nothing to move in the namespace ${namespace} of ${source.client.name}${hint}`);
  }
  // It throws if there is no order, which is better found now than with the clusters paused.
  inStages(objectsOf(plan));
  return { namespace, resumed: false, plan, items: plan.items, leftBehind: left };
}

function immovable(plan: Plan, catalog: Catalog): string[] {
  return objectsOf(plan).flatMap((object) => {
    const why = catalog.get(groupKind(object))?.immovable;
    return why === undefined ? [] : [`${describeObject(object)} cannot be managed by another hub: ${why}`];
  });
}

function objectsOf({ items }: Plan): Item['object'][] {
  return items.map(({ object }) => object);
}

function resumed({ namespace }: Run): Outcome {
  return { namespace, resumed: true, items: [], leftBehind: [] };
}

function warn(warnings: string[], { progress }: Run): void {
  for (const warning of warnings) progress(`warning: ${warning}`);
}

function refuse(problems: string[], { namespace }: Run): void {
  if (problems.length > 0) throw new DetailedError(`Cannot move the namespace ${namespace}:`, problems);
}
