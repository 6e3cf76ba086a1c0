import { TemplateError } from './error.ts';

/** Bounds the variables that a task's templates add. The agent goes over them all each time that it fills in a text. */
export const MAX_ENV_VARIABLES = 10_000;

/** Reads the output of a template with `env = true`: a `NAME=value` on each line, quoted as in a shell or in JSON. */
export function parseEnvFile(text: string): [string, string][] {
  const entries = text.split('\n').flatMap((raw, index): [string, string][] => {
    const line = raw.trim();
    if (line === '' || line.startsWith('#')) return [];
    const fail = (reason: string): never => {
      throw new TemplateError(`line ${index + 1} of the output ${reason}`);
    };
    const at = line.indexOf('=');
    if (at === -1) fail('has no "="');
    const name = line
      .slice(0, at)
      .replace(/^export\s/, '')
      .trim();
    if (!/^[A-Za-z_][\w./]*$/.test(name)) fail('has a name that is not of letters, digits, "_", "." and "/"');
    const value = readValue(line.slice(at + 1).trimStart(), fail);
    if (value.includes('\0')) fail('holds a NUL character');
    return [[name, value]];
  });
  if (entries.length > MAX_ENV_VARIABLES)
    throw new TemplateError(`the output sets more than ${MAX_ENV_VARIABLES} variables`);
  return entries;
}

function readValue(written: string, fail: (reason: string) => never): string {
  let value = '';
  for (let at = 0; at < written.length && written[at] !== '#'; ) {
    const mark = written.charAt(at);
    let end = at + 1;
    if (mark === '"' || mark === "'") {
      while (end < written.length && written[end] !== mark) end += mark === '"' && written[end] === '\\' ? 2 : 1;
      if (end >= written.length)
        fail(`has an unclosed ${mark}; pass a value with quotes or line breaks through toJSON`);
      const body = written.slice(at + 1, end++);
      value += mark === "'" ? body : (fromJsonString(body) ?? fail('has an escape that JSON does not allow'));
    } else {
      while (end < written.length && !'"\'#'.includes(written.charAt(end))) end++;
      value += written[end] === '#' ? written.slice(at, end).trimEnd() : written.slice(at, end);
    }
    at = end;
  }
  return value;
}

function fromJsonString(body: string): string | undefined {
  try {
    return JSON.parse(`"${body.replaceAll('\t', '\\t')}"`);
  } catch {
    return undefined;
  }
}
