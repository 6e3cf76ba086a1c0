import { artifactHook } from './artifact/hook.ts';
import type { HookFactory } from './task/hook.ts';
import { templateHook } from './template/hook.ts';

/** Hooks run in this order: a template's `source` may be a file that an artifact brought. */
export const HOOKS: readonly HookFactory[] = [artifactHook, templateHook];
