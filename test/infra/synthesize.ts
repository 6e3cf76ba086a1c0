import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { afterAll } from 'vitest';
import { createStack } from '../../infra/stack.ts';
import { ensureBuilt } from '../../scripts/bundles.ts';
import { checkSettings } from '../../src/deploy/settings.ts';
import { makeScratch } from '../support/scratch.ts';

await ensureBuilt('functions', 'agent');
const scratch = makeScratch();
afterAll(scratch.remove);
let apps = 0;

const context = {
  'aws:cdk:disable-asset-staging': true,
  // By default the CDK only warns of a template that CloudFormation would refuse.
  '@aws-cdk/core:validateAgainstDefaultRules': true,
  '@aws-cdk/core:strictCfnValidateErrors': true,
};

export const newApp = () => new App({ outdir: `${scratch.directory}/${apps++}`, context });

/** The project's own stack, from what a settings file would state. */
export const stackWith = (stated = {}, firstDeploy = undefined) =>
  createStack(newApp(), checkSettings(stated).settings, firstDeploy);

export function templateOf(build: (stack: Stack) => void): Template {
  const stack = new Stack(newApp(), 'Test');
  build(stack);
  return Template.fromStack(stack);
}

export const propertiesOf = (template: Template, type: string) =>
  Object.values(template.findResources(type)).map((resource) => resource.Properties);

/** A value of the template as text, with each reference shown as `<LogicalId>`. */
export function flatten(value): string {
  if (typeof value === 'string') return value;
  if (value['Fn::Join']) return value['Fn::Join'][1].map(flatten).join(value['Fn::Join'][0]);
  if (value['Fn::Base64']) return flatten(value['Fn::Base64']);
  if (value['Fn::ImportValue']) return '<import>';
  return value['Fn::Sub'] ?? `<${(value.Ref ?? value['Fn::GetAtt'][0]).replace(/[0-9A-F]{8}$/, '')}>`;
}

/** Each `action resource` that the role at this path is allowed. */
export function grantsOf(template: Template, rolePath: string): string[] {
  return propertiesOf(template, 'AWS::IAM::Policy')
    .filter(({ Roles }) => flatten(Roles[0]) === `<${rolePath}>`)
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
    .flatMap(({ Action, Resource }) =>
      [Action].flat().flatMap((action) => [Resource].flat().map((each) => `${action} ${flatten(each)}`)),
    );
}
