import { valueAt } from './json.ts';

// Fields as people name them: `spec.containers[web].image`, `metadata.labels["app.kubernetes.io/name"]`.

export function pathToField(path: string, key: string): string {
  if (!/^[\w-]+$/.test(key)) return `${path}[${JSON.stringify(key)}]`;
  return path ? `${path}.${key}` : key;
}

export function pathToItem(path: string, item: unknown, index: number): string {
  const name = valueAt(item, 'name');
  return `${path}[${typeof name === 'string' ? name : index}]`;
}
