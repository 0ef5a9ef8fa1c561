import type { z } from 'zod';

const MOST_ISSUES = 5;

/** Throws one line, which starts with `what` and names the fields. */
export function parseAs<T extends z.ZodType>(schema: T, value: unknown, what: string): z.output<T> {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const issues = error.issues.slice(0, MOST_ISSUES).map(({ path, message }) => {
    const field = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('');
    return field ? `${field.replace(/^\./, '')}: ${message}` : message;
  });
  throw new Error(`${what}: ${issues.join('; ')}`);
}
