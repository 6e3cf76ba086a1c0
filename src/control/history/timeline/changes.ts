import type { AuditEntry } from '../../../model/audit.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import { wordChange } from '../../../wording/changes.ts';
import { wordOrigin } from '../../../wording/versions.ts';
import { auditCandidates, isSought, mayReadEntry } from '../audit.ts';
import { eventKey, type Happening, type Inquiry, inOrder } from './happening.ts';

const textOf = (fact: unknown) => (typeof fact === 'string' ? fact : undefined);

function changeOf(entry: AuditEntry): Happening {
  const { id, at, actor, action, subject } = entry;
  const [namespace, jobId] = [textOf(subject.namespace), textOf(subject.launch ?? subject.jobId)];
  const version = action.startsWith('job.') && typeof subject.version === 'number' ? subject.version : undefined;
  const about = { namespace, jobId, version, allocId: textOf(subject.allocId), nodeId: textOf(subject.nodeId) };
  return {
    ...{ id: `change/${id}`, at, kind: 'change', actor, ...wordChange(entry) },
    about: {
      ...about,
      volumeId: textOf(subject.volumeId),
      path: action.startsWith('variable.') ? textOf(subject.path) : undefined,
    },
    tells: version === undefined ? undefined : eventKey('version', namespace, jobId, version),
  };
}

export async function* changes({ platform, permissions, until, job }: Inquiry) {
  for await (const entry of auditCandidates(platform, { until, job })) {
    const isShown = isSought(entry, { job }) && mayReadEntry(permissions, entry);
    yield { at: entry.at, happening: isShown ? changeOf(entry) : undefined };
  }
}

/** A job's versions. This adds those that the audit lacks: automatic reverts, and those older than it. */
export async function* versions({ view }: Inquiry) {
  if (!view) return;
  const { namespace, jobId } = view.head;
  yield* inOrder(
    view.versions.map(({ version, origin, author, jobModifyIndex }) => ({
      id: `version/${version}`,
      at: Math.floor(timeOfIndex(jobModifyIndex)),
      kind: 'version',
      summary: `Version ${version} of job "${jobId}" was made`,
      details: origin && [wordOrigin(origin.code, origin.from)],
      actor: author,
      about: { namespace, jobId, version },
      echoes: eventKey('version', namespace, jobId, version),
    })),
  );
}
