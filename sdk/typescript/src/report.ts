/** Telling Twokey how a call went. */

import { DEEPEST } from './exact.js';
import { digest, stringify } from './json.js';
import { plain, Serialized, textOf, unescaped } from './output.js';
import type { Permit } from './permit.js';
import { messageOf } from './refusals.js';
import { scan } from './scan.js';
import type { Resolved } from './settings.js';
import { Failure, post } from './transport.js';

export type Status = 'executed' | 'failed';
type Spent = Pick<Permit, 'requestId' | 'url'>;

export const NEVER_STARTED = 'The call was never started.';
const LARGEST_OUTPUT = 4_000_000;
// An output that is larger may itself be why a report got no answer.
const SMALL_OUTPUT = 100_000;

/** Never fails: the call has run, and an error would invite the model to run it again. */
export async function report(settings: Resolved, permit: Spent, status: Status, output: unknown): Promise<void> {
  try {
    await new Report(settings, permit, status).send(output);
  } catch (failure) {
    settings.logger.warn(`Could not report the outcome of ${permit.url}: ${messageOf(failure)}`);
  }
}

class Report {
  readonly #signals = new Set<string>();
  #citations?: object[];

  constructor(
    private readonly settings: Resolved,
    private readonly permit: Spent,
    private readonly status: Status,
  ) {}

  /** With the output, else with its digest and signals, else with the status alone. */
  async send(output: unknown): Promise<void> {
    const value = plain(output instanceof Serialized ? output.text : output);
    if (output instanceof Serialized && unescaped(output.text) !== value) await this.#scan(unescaped(output.text));
    const size = sizeOf(value);
    if (size <= LARGEST_OUTPUT) {
      try {
        return await this.#complete({ output: value, output_signals: this.#found() });
      } catch (failure) {
        const maySucceed =
          failure instanceof Failure && (failure.blamesBody || (failure.isOutage && size > SMALL_OUTPUT));
        if (!maySucceed) throw failure;
      }
    }
    await this.#scan(textOf(value));
    try {
      await this.#complete({ output_digest: digest(value), output_signals: this.#found() });
    } catch (failure) {
      if (!(failure instanceof Failure && failure.blamesBody)) throw failure;
      this.settings.logger.warn(`Reporting the outcome of ${this.permit.url} without its output: ${failure.message}`);
      await this.#complete({});
    }
  }

  #found(): string[] | undefined {
    return this.#signals.size ? [...this.#signals] : undefined;
  }

  async #scan(text: string): Promise<void> {
    try {
      await scan(this.settings, text, this.#signals);
    } catch (failure) {
      this.settings.logger.warn(
        `Could not check all of the output of ${this.permit.url} for injection: ${messageOf(failure)}`,
      );
    }
  }

  async #complete(fields: object): Promise<void> {
    const id = this.permit.requestId;
    try {
      await post(this.settings, 'requests/complete', {
        id,
        status: this.status,
        evidence_refs: this.#citations,
        ...fields,
      });
    } catch (failure) {
      const mustCite = failure instanceof Failure && failure.status === 400 && failure.field === 'evidence_refs';
      if (!mustCite || this.#citations) throw failure;
      // The agent must cite its evidence, and that of an outcome is the tool's own output.
      this.#citations = [{ source_type: 'tool_output', source_uid: id, version: 1, point_key: 'output' }];
      await this.#complete(fields);
    }
  }
}

/** Infinite for a value that is nested deeper than any server allows. */
function sizeOf(value: unknown): number {
  let level = [value];
  for (let depth = 0; depth < DEEPEST; depth++) {
    level = level.flatMap((item): unknown[] => (typeof item === 'object' && item !== null ? Object.values(item) : []));
  }
  return level.length ? Infinity : Buffer.byteLength(stringify(value));
}
