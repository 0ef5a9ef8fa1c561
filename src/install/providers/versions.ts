import semver from 'semver';

/** Whether text is a semantic version, which also makes it safe as one step of a path. */
export function isVersion(text: string): boolean {
  return /^v?\d[\w.+-]*$/.test(text) && semver.valid(text) !== null;
}

export function isPrerelease(version: string): boolean {
  return semver.prerelease(version) !== null;
}

export function isNewer(version: string, than: string): boolean {
  return semver.compareBuild(version, than) > 0;
}

export function newestFirst(versions: string[]): string[] {
  return versions.toSorted((left, right) => semver.compareBuild(right, left));
}
