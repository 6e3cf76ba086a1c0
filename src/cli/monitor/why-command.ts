import { DEFAULT_NAMESPACE } from '../../model/namespace.ts';

/** The command that explains a job. It names the namespace, which may have come from the job's file alone. */
export const whyCommand = (jobId: string, namespace = DEFAULT_NAMESPACE): string =>
  `drover why ${namespace === DEFAULT_NAMESPACE ? '' : `--namespace ${namespace} `}${jobId}`;
