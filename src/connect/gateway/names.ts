export const MEMBER_NAME = /^[a-z0-9-]{1,48}$/;

/** The name of a namespace or of a Service. */
export const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** Whether the text is a port's number, without leading zeros, or could be its name in a Service. */
export function isPort(text: string): boolean {
  if (/^\d+$/.test(text)) return !text.startsWith('0') && Number(text) <= 65_535;
  // Without a letter, it is meant as a range.
  return DNS_LABEL.test(text) && /[a-z]/.test(text);
}
