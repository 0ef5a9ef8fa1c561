// What a server's objects and their keys are called. All of these names are Kubewarden's, and are stored.

export const AUTHORITY = 'kubewarden-ca';
export const POLICIES_KEY = 'policies.yml';
export const VERIFICATION_KEY = 'verification-config';
export const TRUST_KEY = 'sigstore-trust-config';
export const SERVICE_PORT = 443;
export const SOURCES_KEY = 'sources.yml';

export function nameFor(server: string): string {
  return `policy-server-${server}`;
}
