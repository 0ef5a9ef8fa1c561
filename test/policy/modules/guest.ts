import { addressOf, get, quote } from './json';
import * as wapc from './wapc';

/** Answers one waPC call. Settings are valid if they have the required field. */
export function serve(
  operationLength: i32,
  payloadLength: i32,
  required: string,
  validate: (request: string, settings: string) => string,
): bool {
  const operation = new ArrayBuffer(operationLength);
  const buffer = new ArrayBuffer(payloadLength);
  wapc.__guest_request(addressOf(operation), addressOf(buffer));
  const payload = String.UTF8.decode(buffer);
  let answer = '{"valid":true}';
  if (String.UTF8.decode(operation) === 'validate') {
    answer = validate(get(payload, 'request'), get(payload, 'settings'));
  } else if (required !== '' && get(payload, required) === '') {
    answer = `{"valid":false,"message":${quote(`${required} is missing`)}}`;
  }
  const bytes = String.UTF8.encode(answer);
  wapc.__guest_response(addressOf(bytes), bytes.byteLength);
  return true;
}

/** The host's answer, or its refusal after `error: `. */
export function askHost(namespace: string, operation: string, payload: string): string {
  const args = ['kubewarden', namespace, operation, payload].map<ArrayBuffer>((text: string) =>
    String.UTF8.encode(text),
  );
  const ok = wapc.__host_call(
    addressOf(args[0]),
    args[0].byteLength,
    addressOf(args[1]),
    args[1].byteLength,
    addressOf(args[2]),
    args[2].byteLength,
    addressOf(args[3]),
    args[3].byteLength,
  );
  const reply = new ArrayBuffer(ok ? wapc.__host_response_len() : wapc.__host_error_len());
  if (ok) wapc.__host_response(addressOf(reply));
  else wapc.__host_error(addressOf(reply));
  return (ok ? '' : 'error: ') + String.UTF8.decode(reply);
}
