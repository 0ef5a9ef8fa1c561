export { Cluster } from './cluster/cluster.ts';
export { ClusterOverridePolicy, OverridePolicy } from './policy/override-policy.ts';
export { ClusterPropagationPolicy, PropagationPolicy } from './policy/propagation-policy.ts';
export { ClusterResourceBinding, ResourceBinding } from './work/binding.ts';
export { Work } from './work/work.ts';
