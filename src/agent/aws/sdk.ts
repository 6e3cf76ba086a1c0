import { fromEnv } from '@aws-sdk/credential-provider-env';
import { Sha256 } from '@smithy/core/checksum';
import { chain, memoize } from '@smithy/core/config';
import { fromInstanceMetadata } from '@smithy/credential-provider-imds';
import { SignatureV4 } from '@smithy/signature-v4';

/** EC2 offers new credentials at least five minutes before the old ones expire. */
const RENEW_BEFORE_MS = 4 * 60_000;
const METADATA_TIMEOUT_MS = 2000;

export type CredentialProvider = ReturnType<typeof fromEnv>;

/**
 * Keys from the environment, or else the instance's role. The SDK's default chain would also probe for instance
 * metadata off EC2, and lend jobs the profile of whoever runs the agent.
 */
export function credentialChain(metadataUrl: string | undefined): CredentialProvider {
  // The provider takes its endpoint from nowhere else.
  if (metadataUrl) process.env.AWS_EC2_METADATA_SERVICE_ENDPOINT = metadataUrl;
  const role = metadataUrl ? [fromInstanceMetadata({ ec2MetadataV1Disabled: true, timeout: METADATA_TIMEOUT_MS })] : [];
  return memoize(
    chain(fromEnv(), ...role),
    ({ expiration }) => expiration !== undefined && expiration.getTime() - Date.now() < RENEW_BEFORE_MS,
    ({ expiration }) => expiration !== undefined,
  );
}

/** The headers of a POST to one of AWS's services, signed. */
export async function signPost(
  credentials: CredentialProvider,
  scope: { service: 'execute-api' | 'dynamodb' | 'secretsmanager' | 'ssm' | 'logs'; region: string },
  url: URL,
  call: { headers: Record<string, string>; body: string },
) {
  const signer = new SignatureV4({ ...scope, credentials, sha256: Sha256, applyChecksum: false });
  const { protocol, hostname, pathname: path, host } = url;
  const signed = await signer.sign({
    method: 'POST',
    protocol,
    hostname,
    path,
    headers: { ...call.headers, host },
    body: call.body,
  });
  return signed.headers;
}
