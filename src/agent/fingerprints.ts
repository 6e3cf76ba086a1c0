import type { Fingerprint } from '../model/fingerprint.ts';
import type { AgentDeps } from './deps.ts';
import type { Driver, DriverFingerprint } from './drivers/driver.ts';
import { messageOf } from './log.ts';
import { Waits } from './waits.ts';

const INTERVAL_MS = 30_000;
/**
 * Fingerprints come this often while a driver is unhealthy, so that the node takes work soon after its engine is back.
 */
const UNHEALTHY_INTERVAL_MS = 5000;
/** A driver that hangs must not keep the node from joining. */
const MAX_DRIVER_WAIT_MS = 5000;

/** Keeps the fingerprint of the host and its drivers up to date. */
export class Fingerprints {
  readonly waits: Waits;
  private readonly drivers = new Map<string, DriverFingerprint | undefined>();

  private constructor(
    private readonly deps: AgentDeps,
    private host: Fingerprint,
  ) {
    this.waits = new Waits(deps.clock);
  }

  static async take(deps: AgentDeps): Promise<Fingerprints> {
    const fingerprints = new Fingerprints(deps, await deps.host.fingerprint());
    await fingerprints.askDrivers();
    return fingerprints;
  }

  fingerprint(): Fingerprint {
    const found = [...this.drivers].flatMap(([name, driver]) => (driver ? [{ name, ...driver }] : []));
    found.sort((a, b) => (a.name < b.name ? -1 : 1));
    const attributes = found.flatMap(({ name, attributes }) => [
      [`driver.${name}`, '1'],
      ...Object.entries(attributes),
    ]);
    return {
      ...this.host,
      attributes: { ...this.host.attributes, ...Object.fromEntries(attributes) },
      drivers: found.map(({ name, healthy, description }) => ({ name, healthy, description })),
    };
  }

  async live(isLive: (allocId: string) => boolean, onTaken: () => void): Promise<never> {
    const { log, host, drivers } = this.deps;
    for (;;) {
      for (const [name, driver] of drivers) {
        if (!this.drivers.get(name)?.healthy || !driver.sweep) continue;
        const sweeping = driver
          .sweep(isLive)
          .catch((error) => log('warn', `${name}: cannot sweep: ${messageOf(error)}`));
        await this.waits.within(INTERVAL_MS, sweeping);
      }
      const ailing = [...this.drivers.values()].some((driver) => driver?.healthy === false);
      await this.waits.sleep(ailing ? UNHEALTHY_INTERVAL_MS : INTERVAL_MS);
      this.host = await host.fingerprint().catch((error) => {
        log('warn', `cannot fingerprint the host: ${messageOf(error)}`);
        return this.host;
      });
      await this.askDrivers();
      onTaken();
    }
  }

  private async askDrivers(): Promise<void> {
    const ask = async ([name, driver]: [string, Driver]) => {
      const ailing = (error: unknown) => ({ healthy: false, description: messageOf(error), attributes: {} });
      this.drivers.set(name, await driver.fingerprint().catch(ailing));
    };
    await this.waits.within(MAX_DRIVER_WAIT_MS, Promise.all([...this.deps.drivers].map(ask)));
  }
}
