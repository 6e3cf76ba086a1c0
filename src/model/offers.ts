import { matchesGlob } from './glob.ts';

/** A service is offered to other namespaces by its job, and looked up from them as `name?ns=namespace`. */

export const OFFER_KEY = 'drover_offer_to';
export const MAX_OFFERS = 32;
const IN_NAMESPACE = '?ns=';

/** The patterns of namespaces in the text of an offer. */
export const offersIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

export const isOfferedTo = (offers: readonly string[] | undefined, namespace: string): boolean =>
  offers?.some((pattern) => matchesGlob(pattern, namespace)) ?? false;

/** What a template calls a service. An agent passes it on as it is, in its watches and its routes. */
export const serviceQuery = (name: string, namespace: string | undefined): string =>
  namespace === undefined ? name : name + IN_NAMESPACE + namespace;

/** The service that a task of the namespace `own` means. */
export function serviceMeant(query: string, own: string): { namespace: string; name: string } {
  const [name = '', namespace = own] = query.split(IN_NAMESPACE);
  return { namespace, name };
}
