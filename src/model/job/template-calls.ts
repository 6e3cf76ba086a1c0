import type { Template } from '../job.ts';

const QUOTED_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"?|`[^`]*`?|\/\*.*?(?:\*\/|$)/gs;
const KEY_FUNCTION = /(?<![\w.$])(key|keyExists|keyOrDefault|ls|safeLs|tree|safeTree|byKey|explode)(?!\w)/;

/** Whether a template calls one of the functions of Consul's KV store. A pass asks, and cannot afford the parser. */
export function readsKeys({ EmbeddedTmpl, LeftDelim, RightDelim }: Template): boolean {
  if (!KEY_FUNCTION.test(EmbeddedTmpl)) return false;
  const [, ...actions] = EmbeddedTmpl.split(LeftDelim || '{{');
  return actions.some((action) => {
    const [code = ''] = action.replace(QUOTED_OR_COMMENT, ' ').split(RightDelim || '}}', 1);
    return KEY_FUNCTION.test(code);
  });
}

const SERVICE_FUNCTION = /(?<![\w.$])(nomadService|service)\s/;

/** Whether a template may look a service up. One that comes from a file cannot be seen from here. */
export const mayReadServices = ({ EmbeddedTmpl, SourcePath }: Template): boolean =>
  SourcePath !== '' || SERVICE_FUNCTION.test(EmbeddedTmpl);

/** Whether a template names a service of another namespace. */
export const readsOffers = ({ EmbeddedTmpl }: Template): boolean =>
  /(?<![\w.$])(nomadService|service)\s[^\n}]{0,256}\?ns=/.test(EmbeddedTmpl);
