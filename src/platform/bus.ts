/** The account's default event bus on EventBridge. */

/** PutEvents takes ten entries, of this size in all. */
export const BUS_LIMITS = { entries: 10, bytes: 256 * 1000 } as const;

export interface BusEvent {
  source: string;
  detailType: string;
  /** A JSON object. */
  detail: string;
  at: number;
}

/** An event's size, as EventBridge counts it. A time counts as 14 bytes. */
export const sizeOfEvent = ({ source, detailType, detail }: BusEvent): number =>
  14 + Buffer.byteLength(source + detailType + detail);

export const TOO_LARGE = 'EntryTooLarge';

export interface Bus {
  /**
   * Gives, for each event in order, nothing if the bus took it and otherwise the code of its failure. EventBridge
   * fails single entries under HTTP 200. It keeps no order, drops no repeat, and takes an event that no rule matches.
   */
  put(events: readonly BusEvent[]): Promise<(string | undefined)[]>;
}
