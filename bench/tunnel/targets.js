import { DELAY_MS, STALLED_READERS } from './speed.js';

const againstKonnectivity =
  (figure) =>
  ({ speed: { Fleetkeel, konnectivity } }) =>
    konnectivity && Fleetkeel[figure] / konnectivity[figure];

/** What Fleetkeel must reach. `of` gives undefined if the run cannot tell. */
export const TARGETS = [
  { name: 'download, to konnectivity', of: againstKonnectivity('download'), least: 1.3, unit: 'times' },
  { name: 'upload, to konnectivity', of: againstKonnectivity('upload'), least: 1, unit: 'times' },
  { name: 'round trip p50, to konnectivity', of: againstKonnectivity('p50'), most: 0.8, unit: 'times' },
  ...Object.entries({ download: 'farDownload', upload: 'farUpload' }).map(([direction, figure]) => ({
    name: `${direction} across ${DELAY_MS} ms, to konnectivity`,
    of: againstKonnectivity(figure),
    least: 0.8,
    unit: 'times',
  })),
  {
    name: `round trip p50 with ${STALLED_READERS} readers stalled, to none`,
    of: ({ speed: { Fleetkeel } }) => Fleetkeel.stalledP50 / Fleetkeel.p50,
    most: 2,
    unit: 'times',
  },
  {
    name: 'server with 1,000 idle members',
    of: ({ idle }) => (idle.members === 1000 ? idle.residentMiB : undefined),
    most: 200,
    unit: 'MiB',
  },
  {
    name: 'server and agent under stalled streams, later to earlier',
    of: ({ stalled }) => Math.max(...stalled.map(({ first, second }) => total(second) / total(first))),
    most: 1.1,
    unit: 'times',
  },
];

function total({ serverMiB, agentMiB }) {
  return serverMiB + agentMiB;
}
