// Not compiled from Rego: it only speaks OPA's ABI, with JSON text for values. It denies with what it was given,
// in the form of whichever mode that was, and has the host's sprintf make the message.
import { opa_builtin2 } from './env';
import { addressOf, get } from './json';

let input = '';
let data = '';
let result: usize = 0;

const valueOf = (json: string): usize => addressOf(String.UTF8.encode(json, true));
const textOf = (value: usize): string =>
  String.UTF8.decodeUnsafe(value, usize(memory.size() << 16) - value, true);

export function opa_malloc(length: i32): usize {
  return heap.alloc(length);
}
export function opa_json_parse(at: usize, length: i32): usize {
  return valueOf(String.UTF8.decodeUnsafe(at, length));
}
export function opa_json_dump(value: usize): usize {
  return value;
}
export function builtins(): usize {
  return valueOf('{"sprintf":7}');
}
export function entrypoints(): usize {
  return valueOf('{"policy/violation":0}');
}
export function opa_eval_ctx_new(): i32 {
  return 1;
}
export function opa_eval_ctx_set_input(_context: i32, value: usize): void {
  input = textOf(value);
}
export function opa_eval_ctx_set_data(_context: i32, value: usize): void {
  data = textOf(value);
}
export function opa_eval_ctx_get_result(_context: i32): usize {
  return result;
}

function evaluate(_context: i32): i32 {
  const message = textOf(opa_builtin2(7, 0, valueOf('"%v"'), valueOf(`[{"input":${input},"data":${data}}]`)));
  const review = `{"response":{"allowed":false,"status":{"code":403,"message":${message}}}}`;
  result = valueOf(`[{"result":${get(input, 'review') === '' ? review : `[{"msg":${message}}]`}}]`);
  return 0;
}
export { evaluate as eval };
