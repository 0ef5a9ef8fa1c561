// Context-aware: denies everything in a namespace that has the label frozen=true.
import { askHost, serve } from './guest';
import { ACCEPTED, denied, get } from './json';

function validate(request: string, _settings: string): string {
  const query = `{"api_version":"v1","kind":"Namespace","name":${get(request, 'namespace')},"disable_cache":true}`;
  const answer = askHost('kubernetes', 'get_resource', query);
  if (answer.startsWith('error: ')) return denied(answer);
  return get(answer, 'metadata.labels.frozen') === '"true"' ? denied('the namespace is frozen') : ACCEPTED;
}

export function __guest_call(operationLength: i32, payloadLength: i32): bool {
  return serve(operationLength, payloadLength, '', validate);
}
