import { isIP } from 'node:net';
import { Fault } from '../hcl/source.ts';
import { list, toInteger, type Value } from '../hcl/value.ts';
import { type Arguments, type Builtins, takes } from './arguments.ts';

interface Prefix {
  base: bigint;
  length: number;
  /** The width of an address: 32 or 128 bits. */
  bits: number;
}

function parseAddress(address: string): bigint {
  if (!address.includes(':')) return address.split('.').reduce((sum, octet) => sum * 256n + BigInt(octet), 0n);
  // The URL parser rewrites every form, such as one that ends in dotted octets, as plain groups.
  const halves = new URL(`http://[${address}]`).hostname.slice(1, -1).split('::');
  const [head = [], tail = []] = halves.map((half) => half.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  return groups.reduce((sum, group) => sum * 65536n + BigInt(`0x${group}`), 0n);
}

function formatAddress(address: bigint, bits: number): string {
  if (bits === 32) return [24n, 16n, 8n, 0n].map((shift) => (address >> shift) & 255n).join('.');
  const groups = address.toString(16).padStart(32, '0').match(/.{4}/g) ?? [];
  return new URL(`http://[${groups.join(':')}]`).hostname.slice(1, -1);
}

const sizeOf = (length: number, bits: number) => 1n << BigInt(bits - length);

function prefixArgument(args: Arguments): Prefix {
  const [, address = '', length = ''] = /^([\da-fA-F:.]+)\/(\d{1,3})$/.exec(args.text(0)) ?? [];
  const bits = isIP(address) === 4 ? 32 : 128;
  if (!isIP(address) || Number(length) > bits) throw args.fault(0, 'expected a network, such as "10.0.0.0/16"');
  const base = parseAddress(address);
  return { base: base - (base % sizeOf(Number(length), bits)), length: Number(length), bits };
}

function extend({ length, bits }: Prefix, value: Value): number {
  const more = toInteger(value);
  if (more < 0 || length + more > bits) throw new Fault(`a prefix of ${length} cannot be extended by ${more} bits`);
  return length + more;
}

const bigArgument = (args: Arguments, index: number) => BigInt(args.number(index).truncated().toFixed());

function cidrhost(args: Arguments): string {
  const { base, length, bits } = prefixArgument(args);
  const [size, host] = [sizeOf(length, bits), bigArgument(args, 1)];
  if (host >= size || host < -size) throw args.fault(1, `a prefix of ${length} has no host numbered ${host}`);
  return formatAddress(base + (host < 0 ? size + host : host), bits);
}

function cidrnetmask(args: Arguments): string {
  const { length, bits } = prefixArgument(args);
  return formatAddress(sizeOf(0, bits) - sizeOf(length, bits), bits);
}

function cidrsubnet(args: Arguments): string {
  const prefix = prefixArgument(args);
  const length = args.as(1, (value) => extend(prefix, value));
  const offset = bigArgument(args, 2) * sizeOf(length, prefix.bits);
  if (offset < 0 || offset >= sizeOf(prefix.length, prefix.bits)) throw args.fault(2, 'there is no such subnet');
  return `${formatAddress(prefix.base + offset, prefix.bits)}/${length}`;
}

function cidrsubnets(args: Arguments): Value {
  const prefix = prefixArgument(args);
  let free = 0n;
  const take = (value: Value) => {
    const length = extend(prefix, value);
    const size = sizeOf(length, prefix.bits);
    const offset = ((free + size - 1n) / size) * size;
    free = offset + size;
    if (free > sizeOf(prefix.length, prefix.bits)) throw new Fault(`there is no room left for a /${length}`);
    return `${formatAddress(prefix.base + offset, prefix.bits)}/${length}`;
  };
  return list(args.rest(1, take));
}

export const NETWORKS: Builtins = {
  cidrhost: takes(2, cidrhost),
  cidrnetmask: takes(1, cidrnetmask),
  cidrsubnet: takes(3, cidrsubnet),
  cidrsubnets: takes([1, Infinity], cidrsubnets),
};
