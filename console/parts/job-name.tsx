import { shortId } from '../../src/model/short-id.ts';
import { type Ref, to } from '../places.ts';

/** Names that begin alike, as launches do, differ in their last characters. */
const KEPT_END = 10;

/** A link for one row of a table. A long name is cut in its middle, and its namespace has a line of its own. */
export function Named({ id, namespace, href, bare }: Ref & { href: string; bare?: boolean | undefined }) {
  const characters = [...id];
  const cut = characters.length > 2 * KEPT_END ? -KEPT_END : characters.length;
  return (
    <span class="job-name" title={`${id} in ${namespace}`}>
      <a href={href} aria-label={id}>
        <span>{characters.slice(0, cut).join('')}</span>
        <span class="end">{characters.slice(cut).join('')}</span>
      </a>
      {!bare && namespace !== 'default' && <span class="muted">in {namespace}</span>}
    </span>
  );
}

/** `bare` leaves out a namespace that the row has told already. */
export const JobName = (props: Ref & { bare?: boolean }) => <Named {...props} href={to.job(props)} />;

export const AllocationLink = ({ id }: { id: string }) => (
  <a class="mono" href={to.allocation(id)}>
    {shortId(id)}
  </a>
);
