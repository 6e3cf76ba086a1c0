import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fromBytes, toBytes } from '../../src/template/bytes.ts';
import { checkTemplate } from '../../src/template/check.ts';
import { parseEnvFile } from '../../src/template/env-file.ts';
import { FUNCTIONS } from '../../src/template/functions/table.ts';
import { tokenSoup, wellFormed } from './random-templates.ts';
import { instance, rendered, rendering, variable } from './rendering.ts';

const MEBIBYTE = '{{$s := sprig_repeat 1048576 "a"}}';

describe('a template is stopped', () => {
  it.each([
    ['looping', '{{range 9223372036854775807}}{{end}}', 'steps'],
    ['recursing', '{{define "a"}}{{template "a"}}{{end}}{{template "a"}}', 'deep'],
    ['recursing through a function', '{{define "a"}}{{executeTemplate "a"}}{{end}}{{template "a"}}', 'deep'],
    ['writing', `${MEBIBYTE}{{range 5}}{{$s}}{{end}}`, 'longer than'],
    ['doubling a string', '{{$s := "a"}}{{range 99}}{{$s = print $s $s}}{{end}}', 'longer than'],
    ['doubling a list', '{{$l := 1}}{{range 50}}{{$l = sprig_list $l $l}}{{end}}{{toJSON $l}}', 'items'],
    ['printing a map that holds itself', '{{$d := sprig_dict}}{{sprig_set $d "d" $d}}', 'deep'],
    ['repeating', '{{sprig_repeat 9999999999 "a"}}', 'longer than'],
    ['padding', '{{printf "%999999999d" 1}}', 'longer than'],
    ['indenting', '{{indent 1000000 (sprig_repeat 9999 "a\\n")}}', 'longer than'],
    ['replacing', `${MEBIBYTE}{{replaceAll "a" $s $s}}`, 'longer than'],
    ['replacing by pattern', `${MEBIBYTE}{{regexReplaceAll "a" $s (slice $s 0 99)}}`, 'longer than'],
    ['counting', '{{loop 999999999999}}', 'items'],
    ['hashing', `${MEBIBYTE}{{range 9999}}{{$_ := md5sum $s}}{{end}}`, 'steps'],
    ['measuring binary data', `${MEBIBYTE}{{$s = print $s "\\xff"}}{{range 9}}{{$_ := len $s}}{{end}}`, 'steps'],
    ['matching a huge pattern', `${MEBIBYTE}{{regexMatch "(a?){1000}b" $s}}`, 'steps'],
    ['reading on past each match', '{{regexReplaceAll "a*x|a" "" (sprig_repeat 200000 "a")}}', 'steps'],
    ['parsing deep JSON', '{{parseJSON (print (sprig_repeat 999 "[") (sprig_repeat 999 "]"))}}', 'deep'],
    [
      'expanding YAML aliases',
      `{{parseYAML \`a0: &a0 [x]\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n')}\`}}`,
      'not YAML',
    ],
  ])('from %s without end', (_, source, reason) => expect(() => rendered(source)).toThrow(reason));

  it('from asking the cluster without end', () => {
    expect(rendering('{{range 9999}}{{service (print "s" .)}}{{end}}').dependencies).toHaveLength(100);
  });

  it.each([`{{${'('.repeat(9999)}}}`, '{{if 1}}'.repeat(9999)])('from nesting without end', (source) => {
    expect(checkTemplate(source)).toEqual([expect.stringContaining('nest more than')]);
  });
});

it('a pattern that would backtrack for ever is matched', () => {
  expect(rendered('{{regexMatch "^(a+)+$" (print (sprig_repeat 5000 "a") "b")}}')).toBe('false');
});

it('a pattern with many matches in a long text is within the bounds', () => {
  expect(rendered('{{len (regexReplaceAll ` +` "" (sprig_repeat 10000 "some  words"))}}')).toBe('90000');
});

it('a catalogue of 5,000 instances is within the bounds', () => {
  const instances = Array.from({ length: 5000 }, (_, number) => instance(number));
  const source = '{{range $i, $s := service "web"}}{{printf "server s%d %s:%d" $i .Address .Port | toLower}}\n{{end}}';
  expect(rendered(source, { answers: { 'service web': { kind: 'service', instances } } }).split('\n')).toHaveLength(
    5001,
  );
});

describe('at random', () => {
  const settings = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 750) };
  const answers = {
    'variable a': variable('a', { k: 'v' }),
    'service a': { kind: 'service', instances: [instance(1)] },
  };
  const outcomeOf = (source) => (checkTemplate(source).length > 0 ? 'refused' : rendering(source, { answers }).status);
  const OUTCOMES = ['refused', 'done', 'failed', 'waiting'];

  it('any run of tokens is refused or rendered, and never crashes', () => {
    fc.assert(
      fc.property(tokenSoup, (text) => void expect(OUTCOMES).toContain(outcomeOf(text))),
      settings,
    );
  });

  it('any template that follows the grammar is accepted, and fails only with a line number', () => {
    const holds = (text) => {
      const { status, reason } = rendering(text);
      return status === 'done' || /^line \d+: /.test(reason);
    };
    fc.assert(fc.property(wellFormed, holds), { ...settings, numRuns: settings.numRuns / 5 });
  });

  it('any function takes any arguments without crashing', () => {
    const leaf = fc.constantFrom(
      ...[
        '""',
        '"a"',
        '"a,b/c"',
        '"("',
        '"%*.*[9]q%v"',
        '"\\xff"',
        '"[1]"',
        '0',
        '2',
        '-1',
        '9223372036854775807',
        '-9223372036854775808',
        '1.5',
        '1e308',
      ],
      ...[
        'nil',
        'true',
        '(sprig_list 1 "a" nil)',
        '(sprig_dict "a" nil "b" (sprig_dict))',
        '(nomadVar "a")',
        '(service "a")',
        'scratch',
        '(divide 0.0 0.0)',
      ],
    );
    const { call } = fc.letrec((tie) => ({
      call: fc
        .tuple(
          fc.constantFrom(...FUNCTIONS.keys()),
          fc.array(fc.oneof({ maxDepth: 2 }, leaf, leaf, leaf, tie('call')), { maxLength: 3 }),
        )
        .map(([name, args]) => `(${[name, ...args].join(' ')})`),
    }));
    fc.assert(
      fc.property(call, (text) => void expect(OUTCOMES.slice(1)).toContain(outcomeOf(`{{${text}}}`))),
      settings,
    );
  });

  it('any bytes survive being a string', () => {
    fc.assert(
      fc.property(fc.uint8Array(), (bytes) => toBytes(fromBytes(Buffer.from(bytes))).equals(bytes)),
      settings,
    );
  });

  it('any value survives toJSON and an environment file', () => {
    const value = fc.string({ unit: 'binary' }).filter((text) => !text.includes('\0'));
    const through = (A) => parseEnvFile(rendered('A={{env "A" | toJSON}}', { variables: { A } }));
    fc.assert(
      fc.property(value, (text) => void expect(through(text)).toEqual([['A', text]])),
      { ...settings, numRuns: 300 },
    );
  });
});
