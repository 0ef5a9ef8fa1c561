/** The network's own address: every machine's router and name server. */
export const GATEWAY = '10.213.0.1';
export const MACHINE_SUBNET = '10.213.0.0/24';
export const POD_SUBNET = '10.244.0.0/16';
export const SERVICE_SUBNET = '10.96.0.0/16';

/** Where a machine is in its network. */
export interface Addresses {
  ip: string;
  /** Fixed, so that its neighbours' ARP caches are still right after a restart. */
  mac: string;
  /** No two machines share one, so any of them can form a cluster. */
  podSubnet: string;
  /** Its port on the bridge. */
  link: string;
}

/** The addresses of a slot, from 2 to 254. */
export function addressesOf(slot: number): Addresses {
  return {
    ip: `10.213.0.${slot}`,
    mac: `02:00:0a:d5:00:${slot.toString(16).padStart(2, '0')}`,
    podSubnet: `10.244.${slot}.0/24`,
    link: `slot${slot}`,
  };
}
