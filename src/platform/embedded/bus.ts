import { BUS_LIMITS, type Bus, type BusEvent, sizeOfEvent, TOO_LARGE } from '../bus.ts';

function isObject(json: string): boolean {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === 'object' && value !== null && !Array.isArray(value);
  } catch {
    return false;
  }
}

/** A bus whose rules are functions. Like EventBridge it keeps nothing, so an event that no rule takes is gone. */
export class EmbeddedBus implements Bus {
  /** Gives the code with which a sound entry fails all the same, such as `ThrottlingException`. Tests set it. */
  mishap: (event: BusEvent) => string | undefined = () => undefined;
  private readonly rules: ((event: BusEvent) => void)[] = [];

  onEvent(rule: (event: BusEvent) => void): void {
    this.rules.push(rule);
  }

  async put(events: readonly BusEvent[]): Promise<(string | undefined)[]> {
    return events.map((event) => {
      if (sizeOfEvent(event) > BUS_LIMITS.bytes) return TOO_LARGE;
      const failure = isObject(event.detail) ? this.mishap(event) : 'MalformedDetail';
      if (!failure) for (const rule of this.rules) rule(event);
      return failure;
    });
  }
}
