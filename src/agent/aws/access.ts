import type { CredentialProvider } from './sdk.ts';
/** The node's own way into AWS. The SDK takes memory, so none of it is loaded until credentials are asked for. */
export interface AwsAccess {
  /** Whether there is anywhere to get credentials from. */
  isAvailable: boolean;
  credentials: CredentialProvider;
}

export function awsAccess(metadataUrl: string | undefined): AwsAccess {
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = process.env;
  let chain: Promise<CredentialProvider> | undefined;
  return {
    isAvailable: Boolean(metadataUrl || (AWS_ACCESS_KEY_ID && AWS_SECRET_ACCESS_KEY)),
    async credentials() {
      chain ??= import('./sdk.ts').then(({ credentialChain }) => credentialChain(metadataUrl));
      return (await chain)();
    },
  };
}
