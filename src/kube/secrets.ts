import type { Secret } from './kinds.ts';

/** One value of a Secret, or undefined if it is missing or empty. */
export function secretText(secret: Secret | undefined, key: string): string | undefined {
  return Buffer.from(secret?.data?.[key] ?? '', 'base64').toString() || undefined;
}

/** A Secret's `data` for these values, less the empty ones. */
export function toSecretData(values: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, text]) =>
      text ? [[key, Buffer.from(text).toString('base64')]] : [],
    ),
  );
}
