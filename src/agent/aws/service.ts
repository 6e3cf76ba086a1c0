import type { SecretFailure } from '../../model/secret-failure.ts';

/** What the calls that the agent makes for a task share. The SDK's clients would cost it several MiB each. */

export const CALL_TIMEOUT_MS = 10_000;

const SETTINGS = { sts: 'STS', secretsmanager: 'SECRETS_MANAGER', ssm: 'SSM', logs: 'CLOUDWATCH_LOGS' };
export type Service = keyof typeof SETTINGS;

/** The endpoint that the agent's environment names, as for an emulator. A job has no say in it. */
export const givenEndpoint = (service: Service): string | undefined =>
  process.env[`AWS_ENDPOINT_URL_${SETTINGS[service]}`] || process.env.AWS_ENDPOINT_URL || undefined;

export const endpointOf = (service: Service, region: string): URL =>
  new URL(
    givenEndpoint(service) ?? `https://${service}.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`,
  );

/** An error that AWS has answered with. */
export class AwsRefusal extends Error {
  constructor(
    readonly code: SecretFailure['code'],
    type: string,
    message: string,
  ) {
    super([type, message].filter(Boolean).join(': '));
  }
}

/** Whether the same call may work later. A reply with no type is not AWS's own, but a proxy's. */
export const mayPass = (status: number, type: string): boolean =>
  status >= 500 || status === 429 || type === '' || /Throttl|TooManyRequests|RequestLimit|^Internal/.test(type);
