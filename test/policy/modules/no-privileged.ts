// Denies a pod with a privileged container.
import { serve } from './guest';
import { ACCEPTED, denied, get, parts, unquote } from './json';

function validate(request: string, _settings: string): string {
  const containers = parts(get(request, 'object.spec.containers'));
  for (let index = 0; index < containers.length; index++) {
    if (get(containers[index], 'securityContext.privileged') === 'true') {
      return denied(`the container ${unquote(get(containers[index], 'name'))} is privileged`);
    }
  }
  return ACCEPTED;
}

export function __guest_call(operationLength: i32, payloadLength: i32): bool {
  return serve(operationLength, payloadLength, '', validate);
}
