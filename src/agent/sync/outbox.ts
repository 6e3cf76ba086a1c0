import type { Report } from '../../model/report.ts';
import { withOmission } from '../../protocol/salvage.ts';
import { MAX_REPORTS_PER_SYNC } from '../../protocol/sync.ts';

/** Bounds a sync's reports, in characters. Even at three bytes each, a sync stays well under the gateway's 6 MB. */
const MAX_SYNC_LENGTH = 1_000_000;

/** The gateway would refuse every sync that carried a larger report. Only services can make one so large. */
const sendable = (report: Report): Report =>
  JSON.stringify(report.services).length <= MAX_SYNC_LENGTH
    ? report
    : withOmission({ ...report, description: undefined, services: [] }, 'its services are too large to send');

/** Tracks which allocations' present state the control plane has not heard. */
export class Outbox {
  /** The unsent allocations, in the order of their first change, so that a busy one cannot starve the rest. */
  private readonly unsent = new Map<string, Report>();
  /** The latest report of each allocation, as text. */
  private readonly latest = new Map<string, string>();

  /** Takes a report, and says whether it is news. */
  offer(whole: Report): boolean {
    const report = sendable(whole);
    const text = JSON.stringify(report);
    if (this.latest.get(report.allocId) === text) return false;
    this.latest.set(report.allocId, text);
    this.unsent.set(report.allocId, report);
    return true;
  }

  has(allocId: string): boolean {
    return this.unsent.has(allocId);
  }

  get isEmpty(): boolean {
    return this.unsent.size === 0;
  }

  forget(allocId: string): void {
    this.unsent.delete(allocId);
    this.latest.delete(allocId);
  }

  /** The reports for the next sync. `acknowledge` is for when that sync has carried them. */
  take(): { reports: Report[]; more: boolean; acknowledge(): void } {
    const reports: Report[] = [];
    let length = 0;
    for (const [allocId, report] of this.unsent) {
      length += this.latest.get(allocId)?.length ?? 0;
      if (reports.length === MAX_REPORTS_PER_SYNC || (reports.length > 0 && length > MAX_SYNC_LENGTH)) break;
      reports.push(report);
    }
    return {
      reports,
      more: this.unsent.size > reports.length,
      acknowledge: () => {
        for (const report of reports) {
          const newest = this.unsent.get(report.allocId);
          this.unsent.delete(report.allocId);
          if (newest && newest !== report) this.unsent.set(report.allocId, newest);
        }
      },
    };
  }
}
