import { handleApi } from '../../src/api/handle.ts';
import { readJobView } from '../../src/control/jobs/job-view.ts';
import { explainJob } from '../../src/control/why/explain.ts';
import { Permissions } from '../../src/model/acl.ts';

export async function get(world, path, headers = {}) {
  const { pathname, searchParams: query } = new URL(path, 'http://localhost');
  const request = { method: 'GET', path: decodeURIComponent(pathname), query, headers, body: new Uint8Array() };
  return handleApi(world.platform, request);
}

/** The route's answer, with every group's findings in one list. */
export async function why(world, jobId) {
  const answer = JSON.parse((await get(world, `/drover/v1/job/${encodeURIComponent(jobId)}/why`)).body);
  const findings = answer.Groups.flatMap((group) => group.Findings);
  return { ...answer, findings, kinds: findings.map((finding) => finding.Kind) };
}

/** The whole answer as text, for a token with these capabilities in each namespace. */
export async function toldTo(world, capabilities, ref) {
  const namespaces = Object.entries(capabilities).map(([pattern, held]) => ({
    pattern,
    capabilities: held,
    variables: [],
  }));
  const permissions = new Permissions([{ namespaces, pools: [], hostVolumes: [], areas: [] }]);
  return JSON.stringify(await explainJob(world.platform, await readJobView(world.platform, ref), permissions));
}

export const short = (allocation) => allocation.id.slice(0, 8);
