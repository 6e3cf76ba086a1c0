import type { Draft } from '../../model/job/field.ts';
import type { constraint } from '../../model/job/schema/placement.ts';

const NOMAD_ONLY = /^\$\{attr\.(?:consul(?:\.[\w-]+)?\.version|plugins\.cni\.version\.[\w-]+)\}$/;

/**
 * Nomad's server adds constraints on the versions of Consul and of CNI plugins, and its `job inspect` prints them.
 * Drover needs none of those, and no node could meet them.
 */
export const isImpliedByNomad = ({ LTarget = '', Operand }: Draft<typeof constraint>): boolean =>
  NOMAD_ONLY.test(LTarget) && Operand === 'semver';
