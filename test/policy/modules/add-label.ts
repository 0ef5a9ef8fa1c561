// Mutating: gives an object the label `owner`, with the value of the setting of that name.
import { serve } from './guest';
import { get, set } from './json';

function validate(request: string, settings: string): string {
  const object = get(request, get(request, 'object') === 'null' ? 'oldObject' : 'object');
  const labels = set(get(object, 'metadata.labels'), 'owner', get(settings, 'owner'));
  return `{"accepted":true,"mutated_object":${set(object, 'metadata', set(get(object, 'metadata'), 'labels', labels))}}`;
}

export function __guest_call(operationLength: i32, payloadLength: i32): bool {
  return serve(operationLength, payloadLength, 'owner', validate);
}
