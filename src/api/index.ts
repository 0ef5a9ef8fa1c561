export { Cluster } from './cluster/cluster.ts';
export { ClusterPropagationPolicy, PropagationPolicy } from './policy/propagation-policy.ts';
export { ClusterResourceBinding, ResourceBinding } from './work/binding.ts';
export { Work } from './work/work.ts';
