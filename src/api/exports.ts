import { z } from 'zod';
import { isNomadsIndex } from '../model/stamp.ts';
import { bodyOf, fields } from './input.ts';
import type { Call } from './route.ts';

/** Requests whose body is what another cluster printed. */

export const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/**
 * Whether a body brings its own ID, under which it is made if it is new here. An ID in the path still asks for a record
 * that exists, so an update cannot bring back what was deleted.
 */
export const isBrought = (call: Call, idInBody: string): boolean => call.id === '' && UUID.test(idInBody);

const Stamped = fields({ CreateIndex: z.number().catch(0) });

/** Whether a body carries Nomad's bookkeeping, whose indexes and locks mean nothing here. */
export const isPrintedByNomad = ({ request }: Call): boolean => isNomadsIndex(bodyOf(request, Stamped).CreateIndex);
