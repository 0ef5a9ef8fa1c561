import type { KubeObject } from '../../kube/object.ts';
import { classesLacking, classesNeededBy, refuseExisting } from './cluster-classes.ts';
import { objectsIn } from './components.ts';
import type { Repository } from './repository.ts';
import { checkNamespace, inNamespace } from './target-namespace.ts';
import { readTemplateAt, readTemplateInConfigMap, templateRelease } from './template-sources.ts';
import type { TemplateContext } from './template-sources.ts';
import type { TextFile } from './text-file.ts';
import { requireVariables, substitute, variablesOf, type Lookup, type Variable } from './variables.ts';
import { isVersion } from './versions.ts';

/** A cluster to make from a template. With neither `from` nor `configMap`, a provider's release has it. */
export interface ClusterTemplateRequest {
  name: string;
  namespace: string;
  kubernetesVersion?: string;
  controlPlaneMachineCount?: number;
  workerMachineCount?: number;
  /** `NAME[:VERSION]`. By default the one that is installed. */
  infrastructure?: string;
  flavor?: string;
  /** A path, `-` for stdin, or a URL on GitHub. */
  from?: string;
  configMap?: { name: string; namespace?: string; key?: string };
}

interface Template {
  file: TextFile;
  /** Where its ClusterClasses are, if it is from a provider. */
  release?: { repository: Pick<Repository, 'read'>; version: string };
}

/** The objects of a cluster, after those of any ClusterClass that it needs and the management cluster lacks. */
export async function renderClusterTemplate(
  request: ClusterTemplateRequest,
  context: TemplateContext,
): Promise<KubeObject[]> {
  const { variable } = context.config.withVariables(variablesFor(request, context.config.variable));
  const render = (file: TextFile, namespace = request.namespace): KubeObject[] =>
    inNamespace(objectsIn(substitute(file, variable), file.source), namespace);
  const { file, release } = await readTemplate(request, context);
  requireVariables([file], variable);
  const objects = render(file);
  if (objects.length === 0) throw new Error(`${file.source} holds no objects`);
  if (!release) return objects;

  const { lacking, client } = await classesLacking(classesNeededBy(objects), context);
  const classes: { file: TextFile; namespace: string | undefined }[] = [];
  for (const { name, namespace } of lacking.map(({ metadata }) => metadata)) {
    classes.push({
      file: await release.repository.read(release.version, `clusterclass-${name}.yaml`),
      namespace,
    });
  }
  requireVariables(
    classes.map((each) => each.file),
    variable,
  );
  const classObjects = classes.flatMap((each) => render(each.file, each.namespace));
  if (client) await refuseExisting(client, classObjects, context);
  return [...classObjects, ...objects];
}

/** The template's variables. Those that the request sets have that as their default. */
export async function clusterTemplateVariables(
  request: ClusterTemplateRequest,
  context: TemplateContext,
): Promise<Variable[]> {
  const given = new Map(Object.entries(variablesFor(request, context.config.variable)));
  return variablesOf((await readTemplate(request, context)).file).map((variable) =>
    given.has(variable.name) ? { ...variable, default: given.get(variable.name) } : variable,
  );
}

async function readTemplate(request: ClusterTemplateRequest, context: TemplateContext): Promise<Template> {
  const { from, configMap, infrastructure, flavor } = request;
  if ([from, configMap, infrastructure ?? flavor].filter(Boolean).length > 1) {
    throw new Error('A template has one source: --from, --from-config-map, or --infrastructure and --flavor');
  }
  if (from) return { file: await readTemplateAt(from, context.config, context) };
  if (configMap) return { file: await readTemplateInConfigMap(configMap, context) };
  const release = await templateRelease(infrastructure, context);
  const name = flavor ? `cluster-template-${flavor}.yaml` : 'cluster-template.yaml';
  return { file: await release.repository.read(release.version, name), release };
}

/** The counts are always set, as in clusterctl, so a template's own default for them never applies. */
function variablesFor(request: ClusterTemplateRequest, variable: Lookup): Record<string, string> {
  const { name, namespace, kubernetesVersion } = request;
  checkNamespace(namespace);
  if (name.length > 253 || !name.split('.').every((part) => /^[a-z\d]([a-z\d-]*[a-z\d])?$/.test(part))) {
    throw new Error(`The cluster's name ${JSON.stringify(name)} must be lower-case letters, digits, - and .`);
  }
  if (kubernetesVersion !== undefined && !isVersion(kubernetesVersion)) {
    throw new Error('--kubernetes-version must be a whole version, such as v1.34.1');
  }
  const count = (key: string, given: number | undefined, least: number): Record<string, string> => {
    const text = String(given ?? variable(key) ?? least);
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return { [key]: String(Number(text)) };
    throw new Error(`${key} must be a whole number, and at least ${least}`);
  };
  return {
    CLUSTER_NAME: name,
    NAMESPACE: namespace,
    ...(kubernetesVersion && { KUBERNETES_VERSION: kubernetesVersion }),
    ...count('CONTROL_PLANE_MACHINE_COUNT', request.controlPlaneMachineCount, 1),
    ...count('WORKER_MACHINE_COUNT', request.workerMachineCount, 0),
  };
}
