import { signOut } from '../../api/session.ts';
import { useCell } from '../../cell.ts';
import { quantity } from '../../format.ts';
import { Question } from '../../parts/action.tsx';
import { Notice } from '../../parts/states.tsx';
import { placeOf, to } from '../../places.ts';
import { drafts, dropDraft } from './drafts.ts';

/** The ways back to a draft, and the ways to lose one, each of which asks first. */

export const Discard = ({ address }: { address: string }) => (
  <Question
    label="Discard edits"
    look="quiet"
    question="Discard your edits?"
    run={async () => {
      dropDraft(address);
      return 'Your edits are discarded';
    }}
  >
    They have not been run, and cannot be brought back.
  </Question>
);

/** Whoever signs in next must not find the drafts. */
export function SignOut() {
  const { size } = useCell(drafts);
  if (size === 0)
    return (
      <button type="button" class="quiet" onClick={() => signOut()}>
        Sign out
      </button>
    );
  return (
    <Question
      label="Sign out"
      look="quiet"
      question="Sign out, and discard your edits?"
      run={async () => {
        drafts.set(new Map());
        signOut();
        return 'Your edits are discarded';
      }}
    >
      You have edits to {quantity(size, 'job')} that have not been run.
    </Question>
  );
}

/** Leads back to each draft, or drops one whose job is gone. */
export function DraftsElsewhere({ address }: { address: string }) {
  const here = placeOf(address);
  const editor = here.page === 'job' ? to.job(here.job, here.tab) : address;
  const others = [...useCell(drafts).keys()].filter((each) => each !== editor);
  return (
    <>
      {others.map((each) => {
        const place = placeOf(each);
        return (
          <Notice key={each} tone="plain">
            <span>
              Your <a href={each}>edits to {place.page === 'job' ? place.job.id : 'a new job'}</a> have not been run.
            </span>
            <Discard address={each} />
          </Notice>
        );
      })}
    </>
  );
}
