// These functions work on JSON as text, because parsing it would round every nanosecond time.

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;

export function indentJson(json: string): string {
  let depth = 0;
  const newline = (step: number) => {
    depth += step;
    return `\n${'  '.repeat(depth)}`;
  };
  return json.replace(JSON_TOKEN, (token) => {
    if (token.startsWith('"')) return token;
    if (token === '{' || token === '[') return token + newline(1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline(0);
    return token === ':' ? ': ' : token.replace(/\s/g, '');
  });
}

/** The text of the object or array that the keys and positions lead to. */
export function jsonAt(json: string, path: (string | number)[]): string {
  const here: (string | number)[] = [];
  const arrived = () => here.length === path.length && here.every((step, depth) => step === path[depth]);
  let lastString = '""';
  let start = 0;
  for (const { 0: token, index } of json.matchAll(JSON_TOKEN)) {
    const step = here.at(-1);
    if (token.startsWith('"')) lastString = token;
    else if (token === ':') here[here.length - 1] = JSON.parse(lastString);
    else if (token === ',' && typeof step === 'number') here[here.length - 1] = step + 1;
    else if (token === '{' || token === '[') {
      if (arrived()) start = index;
      here.push(token === '[' ? 0 : '');
    } else if (token === '}' || token === ']') {
      here.pop();
      if (arrived()) return json.slice(start, index + 1);
    }
  }
  throw new Error(`The reply has nothing at ${path.join('.')}`);
}
