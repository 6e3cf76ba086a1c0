import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { createStack, refuseUnlessTold } from '../infra/stack.ts';
import { bootScript } from '../infra/user-data.ts';
import { checkSettings } from '../src/deploy/settings.ts';
import { ensureBuilt, ROOT } from './bundles.ts';
import { HTTPS_EXAMPLE } from './https-example.ts';
import { pythonTools } from './python-tools.ts';

const ACCOUNT = 'us-east-1:123456789012';

/** The default stack at its first deploy, and a later one with every setting. */
const SETTINGS = [
  {},
  {
    cluster: 'Full',
    spot: true,
    maxMemoryMb: 1769,
    lambdaConcurrency: 1000,
    functionUrl: true,
    rawExec: true,
    sessionManager: true,
    cloudWatchLogsDays: 14,
    efs: true,
    instanceTypes: ['m7g.large', 'm6g.large'],
    alarmTopicArn: `arn:aws:sns:${ACCOUNT}:alarms`,
    domain: 'drover.example.com',
    certificateArn: `arn:aws:acm:${ACCOUNT}:certificate/00000000-0000-0000-0000-000000000000`,
    keyArn: `arn:aws:kms:${ACCOUNT}:key/11111111-2222-3333-4444-555555555555`,
    tableStreamArn: `arn:aws:dynamodb:${ACCOUNT}:table/restored/stream/2026-01-01T00:00:00.000`,
    bucket: 'retained',
  },
];

/** CDK makes each function depend on its role, which the function's reference to the role already implies. */
const REDUNDANT_DEPENDENCY = 'W3005';

/** Runs the example as the `cdk` command would, and returns its template's path. */
function synthesiseExample(name: string, stack: string, outdir: string): string {
  const env = {
    ...process.env,
    ...HTTPS_EXAMPLE.env,
    CDK_CONTEXT_JSON: JSON.stringify(HTTPS_EXAMPLE.context),
    CDK_OUTDIR: outdir,
  };
  execFileSync(process.execPath, ['--import', 'tsx', `examples/cdk/${name}.ts`], { cwd: ROOT, env, stdio: 'inherit' });
  return join(outdir, `${stack}.template.json`);
}

const tools = pythonTools('linters');
await ensureBuilt('functions', 'agent', 'constructs');
const outdir = mkdtempSync(join(tmpdir(), 'drover-lint-'));
try {
  const templates = SETTINGS.map((stated, position) => {
    const app = new App({ outdir: join(outdir, String(position)) });
    const stack = createStack(app, checkSettings(stated).settings, position === 0);
    refuseUnlessTold(stack);
    return app.synth().getStackArtifact(stack.artifactId).templateFullPath;
  });
  templates.push(synthesiseExample('https', 'Web', join(outdir, 'https')));
  templates.push(synthesiseExample('role', 'Production', join(outdir, 'role')));
  templates.push(synthesiseExample('notifications', 'Production', join(outdir, 'notifications')));
  execFileSync(join(tools, 'cfn-lint'), ['--ignore-checks', REDUNDANT_DEPENDENCY, '--', ...templates], {
    stdio: 'inherit',
  });

  const input = bootScript({ agentUrl: 's3://assets/agent.js', region: 'us-east-1', settings: '{}' });
  execFileSync(join(tools, 'shellcheck'), ['-'], { input, stdio: ['pipe', 'inherit', 'inherit'] });
  console.log(`cfn-lint passed on ${templates.length} templates, and shellcheck on the user data.`);
} finally {
  rmSync(outdir, { recursive: true, force: true });
}
