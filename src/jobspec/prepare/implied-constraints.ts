import type { Draft } from '../../model/job/field.ts';
import type { constraint } from '../../model/job/schema/placement.ts';

const NOMAD_ONLY = /^\$\{attr\.(?:consul(?:\.[\w-]+)?\.version|plugins\.cni\.version\.[\w-]+)\}$/;
const VAULT_VERSION = /^\$\{attr\.vault(?:\.[\w-]+)?\.version\}$/;
const SECRET_PLUGIN = /^\$\{attr\.plugins\.secrets\.[\w-]+\.version\}$/;

/** How the warning for such a constraint ends. */
export const IS_DROPPED = 'serves only Nomad, and is dropped';

/**
 * Nomad's server adds constraints on the versions of Consul, Vault, CNI and secret plugins, and `job inspect` prints them.
 * Drover needs none of those: it has a rule of its own for Vault, and no node could meet the others.
 */
export const isImpliedByNomad = ({ LTarget = '', Operand, RTarget }: Draft<typeof constraint>): boolean =>
  (Operand === 'is_set' && SECRET_PLUGIN.test(LTarget)) ||
  (Operand === 'semver' && (NOMAD_ONLY.test(LTarget) || (VAULT_VERSION.test(LTarget) && RTarget === '>= 0.6.1')));
