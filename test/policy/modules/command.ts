// In WASI mode: admits an object if the host finds the host name in its settings. With none, it exits with 3.
import { call } from './host';
import { ACCEPTED, addressOf, denied, get } from './json';
import { args_get, args_sizes_get, fd_read, fd_write, proc_exit } from './wasi_snapshot_preview1';

const scratch = memory.data(16);

function readAll(): string {
  let text = '';
  const buffer = new ArrayBuffer(64);
  do {
    store<usize>(scratch, addressOf(buffer));
    store<i32>(scratch + 4, buffer.byteLength);
    fd_read(0, scratch, 1, scratch + 8);
    text += String.UTF8.decodeUnsafe(addressOf(buffer), load<i32>(scratch + 8));
  } while (load<i32>(scratch + 8) > 0);
  return text;
}

function write(descriptor: i32, text: string): void {
  const bytes = String.UTF8.encode(text);
  store<usize>(scratch, addressOf(bytes));
  store<i32>(scratch + 4, bytes.byteLength);
  fd_write(descriptor, scratch, 1, scratch + 8);
}

function subcommand(): string {
  args_sizes_get(scratch, scratch + 4);
  const text = new ArrayBuffer(load<i32>(scratch + 4));
  args_get(scratch, addressOf(text));
  return String.UTF8.decode(text).split('\0')[1];
}

export function _start(): void {
  if (subcommand() === 'validate-settings') {
    write(1, '{"valid":true}');
    return;
  }
  const name = get(readAll(), 'settings.host');
  if (name === '') {
    write(2, 'there is no host');
    proc_exit(3);
  }
  const args = ['kubewarden', 'net', 'v1/dns_lookup_host', name].map<ArrayBuffer>((text: string) =>
    String.UTF8.encode(text),
  );
  const failed = call(
    addressOf(args[0]),
    args[0].byteLength,
    addressOf(args[1]),
    args[1].byteLength,
    addressOf(args[2]),
    args[2].byteLength,
    addressOf(args[3]),
    args[3].byteLength,
  );
  const reply = readAll();
  write(1, failed === 0 && get(reply, 'ips') !== '[]' ? ACCEPTED : denied(reply));
  proc_exit(0);
}
