import type { z } from 'zod';
import type { DriverKind } from './driver-kind.ts';
import { EXEC, ExecConfig } from './exec.ts';
import { text, texts } from './weak-types.ts';

export const JavaConfig = ExecConfig.omit({ command: true })
  .extend({ jar_path: text.optional(), class: text.optional(), class_path: text.optional(), jvm_options: texts })
  .refine((config) => config.jar_path || config.class, {
    path: ['jar_path'],
    error: 'is required, unless class is given',
  })
  .refine((config) => config.class || !config.class_path, {
    path: ['class_path'],
    error: "needs class, since Java takes a jar's class path from its manifest alone",
  });
export type JavaConfig = z.infer<typeof JavaConfig>;

/** A task of `exec` whose command is the host's Java. */
export const JAVA: DriverKind = { ...EXEC, config: JavaConfig };
