import { createRequire } from 'node:module';

/** This release, as its package.json describes it. */
export const PACKAGE = createRequire(import.meta.url)('../../package.json') as {
  version: string;
  description: string;
};

/** What `image build` calls its image, and what `init` deploys unless it is told otherwise. */
export const DEFAULT_IMAGE = `localhost/fleetkeel:${PACKAGE.version}`;
