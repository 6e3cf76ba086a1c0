import { z } from 'zod';
import { deleteRule, readRules, requireRule, saveRule } from '../../control/access/login/rules.ts';
import { BindingRule } from '../../model/login.ts';
import type * as wire from '../../wire/index.ts';
import { isBrought } from '../exports.ts';
import { aclName, bodyOf, checked, description, fields, keyName, namedOnce, words } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, json } from '../reply.ts';
import { MANAGEMENT } from '../requirements.ts';
import type { Call } from '../route.ts';
import { indexesOf, timesOf } from '../shapes/stamps.ts';
import { aclRoute } from './tokens.ts';

export const ruleShape = (rule: BindingRule) =>
  ({
    ID: rule.id,
    Description: rule.description,
    AuthMethod: rule.method,
    Selector: rule.selector,
    BindType: rule.bindType,
    BindName: rule.bindName,
    ...timesOf(rule),
    ...indexesOf(rule),
  }) satisfies wire.Sent<typeof wire.BindingRule>;

const one = (rule: BindingRule) => json(ruleShape(rule), rule.modifyIndex);

const Body = fields({
  ID: keyName.default(''),
  Description: description.unwrap().optional(),
  AuthMethod: words,
  Selector: z.string().trim().optional(),
  BindType: words,
  BindName: z.string().max(256).default(''),
});

const Whole = z.object({ AuthMethod: aclName, BindType: BindingRule.shape.bindType });

/** As in Nomad, a field that is left empty keeps its value. A selector or a description is emptied by one that is sent empty. */
async function save(call: Call) {
  const body = bodyOf(call.request, Body);
  const settingsAfter = (read: BindingRule | undefined) => {
    const { AuthMethod: method, BindType: bindType } = checked(Whole, {
      AuthMethod: body.AuthMethod || (read?.method ?? ''),
      BindType: body.BindType || read?.bindType,
    });
    return {
      method,
      bindType,
      description: body.Description ?? read?.description ?? '',
      selector: body.Selector ?? read?.selector ?? '',
      bindName: body.BindName || (bindType === 'management' ? '' : (read?.bindName ?? '')),
    };
  };
  const id = namedOnce('ID', call.id, body.ID) || undefined;
  return one(await saveRule(call, id, settingsAfter, { mayBeNew: isBrought(call, body.ID) }));
}

export const BINDING_RULES = [
  aclRoute('GET /v1/acl/binding-rules', MANAGEMENT, async (call) =>
    pageOf(call, await readRules(call.platform), { token: ({ id }) => id, row: ruleShape, order: 'oldest' }),
  ),
  aclRoute('GET /v1/acl/binding-rule/:id', MANAGEMENT, async ({ platform, id }) =>
    one(await requireRule(platform, id)),
  ),
  aclRoute('PUT /v1/acl/binding-rule', MANAGEMENT, save),
  aclRoute('PUT /v1/acl/binding-rule/:id', MANAGEMENT, save),
  aclRoute('DELETE /v1/acl/binding-rule/:id', MANAGEMENT, (call) => deleteRule(call, call.id).then(empty)),
];
