/** The URL of an API server, which may be given without its scheme. */
export function httpsUrl(text: string, what: string): string {
  const url = text.includes('://') ? text : `https://${text}`;
  if (/^https:\/\/[^\s@?#]+$/.test(url) && URL.canParse(url)) return url;
  throw new Error(`${what} must be an address such as https://10.0.0.7:6443`);
}
