import { expect, test } from 'vitest';
import { variablesNamedIn } from '../../src/template/reads.ts';

test.each([
  [
    '{{ with nomadVar "/a/b@default" }}{{ nomadVar "c" }}{{ else }}{{ nomadVarExists `d` }}{{ end }}',
    ['a/b', 'c', 'd'],
  ],
  ['{{ if true }}{{ else if (nomadVar "a").on }}{{ "b" | nomadVar }}{{ end }}', ['a', 'b']],
  ['{{ range nomadVarList "team/" }}{{ nomadVar .Path }}{{ end }}', ['team/*']],
  [
    '{{ define "x" }}{{ key "app/a.conf@dc1" }}{{ end }}{{ template "x" tree "app" }}',
    ['consul/app*', 'consul/app/a~2Econf'],
  ],
  ['{{ "default" | keyOrDefault "a" }}', ['consul/a']],
  ['{{ nomadVar (printf "a/%s" "b") }} nomadVar "text" {{/* key "comment" */}}', []],
  ['{{ nomadVar "a" ', []],
])('%s names %j', (source, paths) => {
  expect(variablesNamedIn(source)).toEqual(paths);
});
