import { clusterTemplateVariables, renderClusterTemplate } from '../install/providers/cluster-template.ts';
import { renderComponents } from '../install/providers/components.ts';
import { loadProviderConfig } from '../install/providers/config.ts';
import { CONTRACTS } from '../install/providers/contracts.ts';
import { fetchProvider } from '../install/providers/fetch-provider.ts';
import { PROVIDER_TYPES } from '../install/providers/identity.ts';
import { imagesOf } from '../install/providers/images.ts';
import { meansBuiltIn } from '../install/providers/repository.ts';
import { parseProvider, type ProviderRequest } from '../install/providers/request.ts';
import { readTemplateAt } from '../install/providers/template-sources.ts';
import { requireVariables, substitute, variablesOf } from '../install/providers/variables.ts';
import { Client } from '../kube/client.ts';
import type { ClusterConfig } from '../kube/config.ts';
import { ConfigError } from '../kube/errors.ts';
import { parseDocuments } from '../kube/yaml.ts';
import { Apis } from './apis.ts';
import { describeProvider, describeVariables, outputOf, type OutputOptions } from './generate-output.ts';
import type { GlobalOptions } from './options.ts';
import { say } from './output.ts';

interface GenerateOptions extends GlobalOptions, OutputOptions {
  config?: string;
  listVariables?: boolean;
  targetNamespace?: string;
}

interface ClusterOptions extends GenerateOptions {
  infrastructure?: string;
  flavor?: string;
  from?: string;
  fromConfigMap?: string;
  fromConfigMapNamespace?: string;
  fromConfigMapKey?: string;
  kubernetesVersion?: string;
  controlPlaneMachineCount?: number;
  workerMachineCount?: number;
  kubeconfigContext?: string;
}

type ProviderOptions = GenerateOptions & { [Field in keyof ProviderRequest]?: string } & {
  describe?: boolean;
  raw?: boolean;
};

const progress = { progress: say };

export async function generateCluster(name: string, options: ClusterOptions): Promise<void> {
  const output = outputOf(options);
  const { fromConfigMap, fromConfigMapNamespace: namespace, fromConfigMapKey: key } = options;
  if (!fromConfigMap && (namespace ?? key)) throw new Error('Name the ConfigMap with --from-config-map');
  let cluster: ClusterConfig | undefined;
  const management = (): ClusterConfig | undefined => (cluster ??= findCluster(options));
  const request = {
    ...options,
    name,
    namespace: targetNamespace(options) ?? management()?.namespace ?? 'default',
    configMap: fromConfigMap ? { name: fromConfigMap, namespace, key } : undefined,
  };
  const context = {
    ...progress,
    config: loadProviderConfig({ path: options.config }),
    cluster() {
      const config = management();
      return config && new Client(config);
    },
  };
  if (!options.listVariables) return output.documents(await renderClusterTemplate(request, context));
  const variables = await clusterTemplateVariables(request, context);
  return output.report(variables, describeVariables(variables));
}

export async function generateProvider(options: ProviderOptions): Promise<void> {
  const output = outputOf(options);
  const config = loadProviderConfig({ path: options.config });
  const [provider, second] = PROVIDER_TYPES.flatMap(({ type, field }) =>
    options[field] === undefined ? [] : parseProvider(type, options[field]),
  );
  if (!provider || second) throw new Error('Name one provider, such as --infrastructure aws');
  if (meansBuiltIn(config, provider)) {
    throw new Error(
      `${provider.label} is built into Fleetkeel and has no components; for a release of it, give its URL in clusterctl.yaml`,
    );
  }
  const fetched = await fetchProvider(config, provider, CONTRACTS, progress);
  const variables = variablesOf(fetched.file);
  if (options.listVariables) return output.report(variables, describeVariables(variables));

  const raw = options.raw ?? options.describe;
  if (!raw) requireVariables([fetched.file], config.variable);
  const { objects, namespace } = renderComponents(fetched, config, {
    targetNamespace: targetNamespace(options),
    raw,
  });
  if (!options.describe) return output.documents(objects);
  const { name, type, version, contract, file } = fetched;
  const facts = {
    name,
    type,
    version,
    contract,
    file: file.source,
    namespace,
    variables,
    images: imagesOf(objects),
  };
  return output.report(facts, describeProvider(facts));
}

export async function generateYaml(options: GenerateOptions & { from: string }): Promise<void> {
  const output = outputOf(options);
  if (options.namespace) throw new Error('generate yaml moves nothing to a namespace; leave out -n');
  const config = loadProviderConfig({ path: options.config });
  const file = await readTemplateAt(options.from, config, progress);
  if (options.listVariables) {
    const variables = variablesOf(file);
    return output.report(variables, describeVariables(variables));
  }
  requireVariables([file], config.variable);
  const documents = parseDocuments(substitute(file, config.variable), file.source);
  return output.documents(documents.map(({ value }) => value));
}

function targetNamespace({ targetNamespace: long, namespace: short }: GenerateOptions): string | undefined {
  if (long && short && long !== short) {
    throw new Error('-n and --target-namespace are the same flag; give one');
  }
  return long ?? short;
}

/** A template can be rendered with no cluster at all, but one that was asked for must be there. */
function findCluster(options: ClusterOptions): ClusterConfig | undefined {
  try {
    return new Apis(options).hubConfig();
  } catch (error) {
    const { kubeconfig, kubeconfigContext, managementContext, context } = options;
    const wasNamed = [kubeconfig, kubeconfigContext, managementContext, context].some(Boolean);
    if (wasNamed || !(error instanceof ConfigError)) throw error;
    return undefined;
  }
}
