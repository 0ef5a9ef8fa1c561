// Does what `action` in the request, or else in its settings, tells it to. It reports by denying.
import { askHost, serve } from './guest';
import { ACCEPTED, denied, get, unquote } from './json';
import { environ_sizes_get, fd_prestat_get, sock_accept } from './wasi_snapshot_preview1';

let calls = 0;

function validate(request: string, settings: string): string {
  const order = get(request, 'action') === '' ? settings : request;
  const action = unquote(get(order, 'action'));
  if (action === 'loop') for (;;) calls++;
  if (action === 'crash') unreachable();
  if (action === 'count') return denied((++calls).toString());
  if (action === 'answer') return get(order, 'answer');
  if (action === 'ask') {
    return denied(
      askHost(unquote(get(order, 'namespace')), unquote(get(order, 'operation')), get(order, 'payload')),
    );
  }
  if (action === 'grow') {
    while (memory.grow(16) >= 0) calls++;
    return denied(`${memory.size() / 16} MiB`);
  }
  if (action === 'look around') {
    const at = memory.data(8);
    environ_sizes_get(at, at + 4);
    return denied(
      `${load<i32>(at)} variables, folders ${fd_prestat_get(3, at)}, sockets ${sock_accept(3, 0, at)}`,
    );
  }
  return ACCEPTED;
}

export function __guest_call(operationLength: i32, payloadLength: i32): bool {
  return serve(operationLength, payloadLength, '', validate);
}
