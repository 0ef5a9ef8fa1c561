import { BlockList, isIP, SocketAddress } from 'node:net';
import { succeeds, type Library } from './library.ts';

class Address {
  readonly family: 4 | 6;
  readonly #canonical: string;

  constructor(text: string) {
    const family = isIP(text);
    const canonical = family === 6 ? new SocketAddress({ address: text, family: 'ipv6' }).address : text;
    if (family === 0 || text.includes('%') || /^::ffff:[\d.]+\.\d+$/.test(canonical)) {
      throw new TypeError(`${JSON.stringify(text)} is not an IP address without a zone or an IPv4 mapping`);
    }
    this.family = family === 4 ? 4 : 6;
    this.#canonical = canonical;
  }

  toString(): string {
    return this.#canonical;
  }
}

class Range {
  readonly address: Address;
  readonly prefix: number;

  constructor(text: string) {
    const [, address = '', prefix] = /^(.*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
    if (prefix === undefined) throw new TypeError(`${JSON.stringify(text)} is not a CIDR range`);
    this.address = new Address(address);
    this.prefix = Number(prefix);
    if (this.prefix > (this.address.family === 4 ? 32 : 128)) {
      throw new TypeError(`The prefix of ${text} is too long`);
    }
  }

  has(address: Address): boolean {
    if (address.family !== this.address.family) return false;
    const list = new BlockList();
    list.addSubnet(String(this.address), this.prefix, `ipv${address.family}`);
    return list.check(String(address), `ipv${address.family}`);
  }

  covers(other: Range): boolean {
    return other.prefix >= this.prefix && this.has(other.address);
  }

  masked(): Range {
    const [width, separator, radix] = this.address.family === 4 ? [8, '.', 10] : [16, ':', 16];
    const groups = groupsOf(this.address).map((group, index) => {
      const dropped = width - Math.min(width, Math.max(0, this.prefix - index * width));
      return ((group >> dropped) << dropped).toString(radix);
    });
    return new Range(`${groups.join(separator)}/${this.prefix}`);
  }

  toString(): string {
    return `${String(this.address)}/${this.prefix}`;
  }
}

function groupsOf(address: Address): number[] {
  if (address.family === 4) return String(address).split('.').map(Number);
  // A URL never writes the last two groups as an IPv4 address.
  const halves = new URL(`http://[${String(address)}]`).hostname.slice(1, -1).split('::');
  const [head = [], tail = []] = halves.map((half) =>
    half ? half.split(':').map((group) => parseInt(group, 16)) : [],
  );
  return [...head, ...Array.from({ length: 8 - head.length - tail.length }, () => 0), ...tail];
}

const ip = (text: string): Address => new Address(text);
const cidr = (text: string): Range => new Range(text);
const isIn =
  (...ranges: string[]) =>
  (address: Address): boolean =>
    ranges.some((range) => cidr(range).has(address));

const isUnspecified = isIn('0.0.0.0/32', '::/128');
const isLoopback = isIn('127.0.0.0/8', '::1/128');
const isLinkLocalUnicast = isIn('169.254.0.0/16', 'fe80::/10');
const isForMany = isIn('224.0.0.0/4', '255.255.255.255/32', 'ff00::/8');

export const ADDRESSES: Library = {
  types: { IP: Address, CIDR: Range },
  functions: {
    'ip(string): IP': ip,
    'isIP(string): bool': succeeds(ip),
    'ip_isCanonical(string): bool': (text: string) => String(ip(text)) === text,
    'string(IP): string': String,
    'IP.family(): int': ({ family }: Address) => BigInt(family),
    'IP.isUnspecified(): bool': isUnspecified,
    'IP.isLoopback(): bool': isLoopback,
    'IP.isLinkLocalUnicast(): bool': isLinkLocalUnicast,
    'IP.isLinkLocalMulticast(): bool': (address: Address) => /^(224\.0\.0\.|ff.2:)/.test(String(address)),
    'IP.isGlobalUnicast(): bool': (address: Address) =>
      ![isUnspecified, isLoopback, isLinkLocalUnicast, isForMany].some((is) => is(address)),

    'cidr(string): CIDR': cidr,
    'isCIDR(string): bool': succeeds(cidr),
    'string(CIDR): string': String,
    'CIDR.ip(): IP': ({ address }: Range) => address,
    'CIDR.prefixLength(): int': ({ prefix }: Range) => BigInt(prefix),
    'CIDR.masked(): CIDR': (range: Range) => range.masked(),
    'CIDR.containsIP(IP): bool': (range: Range, address: Address) => range.has(address),
    'CIDR.containsIP(string): bool': (range: Range, text: string) => range.has(ip(text)),
    'CIDR.containsCIDR(CIDR): bool': (range: Range, other: Range) => range.covers(other),
    'CIDR.containsCIDR(string): bool': (range: Range, text: string) => range.covers(cidr(text)),
  },
};
