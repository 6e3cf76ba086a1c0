import { Keyring } from '../model/keyring.ts';
import type { Platform } from '../platform/platform.ts';
import { registry } from './core/registry.ts';

const NAME = 'variables';
const keyrings = registry('keyring', Keyring, () => NAME);

export const getKeyring = (platform: Platform): Promise<Keyring | undefined> => keyrings.get(platform, NAME);
export const putKeyring = keyrings.put;
