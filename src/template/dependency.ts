import type { Lookup } from '../protocol/watch.ts';

/** What a template reads that can change. */
export type Dependency = Lookup | { kind: 'file'; path: string };

/** A name that tells dependencies apart, and reads well in a sentence. */
export function nameOf(dependency: Dependency): string {
  if (dependency.kind === 'services') return 'the list of services';
  if (dependency.kind === 'variables') return `variables under "${dependency.prefix}"`;
  return `${dependency.kind} ${dependency.kind === 'service' ? dependency.name : dependency.path}`;
}
