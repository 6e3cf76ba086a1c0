import { shortId } from '../model/short-id.ts';

/** Who made a change. Anybody may give a token any name, so its accessor goes with it. */
export function wordActor({ Kind, Name, AccessorID }: { Kind: string; Name: string; AccessorID: string }): string {
  if (Kind === 'anonymous') return 'anonymous (ACLs are off)';
  if (Kind === 'system') return `Drover (${Name})`;
  if (Kind === 'task') return `task ${Name} (allocation ${shortId(AccessorID)})`;
  return `${Name || 'unnamed'} (token ${shortId(AccessorID)})`;
}
