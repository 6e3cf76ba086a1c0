import { serviceMeant } from '../model/offers.ts';

/** Finishes "finds…". The words are the same whether the other namespace, or its service, exists or not. */
export function wordUnfound(query: string, own: string): string {
  const { namespace, name } = serviceMeant(query, own);
  return namespace === own
    ? `no instance of service "${name}" in namespace "${own}"`
    : `no instance of service "${name}" that namespace "${namespace}" offers to "${own}"`;
}
