// The agent carries its own copy of the SDK, so a warning about the Node that later copies will need helps nobody.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

/**
 * Settings of every SDK client. The control plane or the job says where a call goes, so the host's own AWS settings
 * must not change that. Callers have their own way of trying again.
 */
export const CLIENT_SETTINGS = {
  useDualstackEndpoint: false,
  useFipsEndpoint: false,
  ignoreConfiguredEndpointUrls: true,
  defaultsMode: 'legacy',
  retryMode: 'standard',
  maxAttempts: 1,
} as const;
