/** Each way in which a call does not get to run. */

export const DO_NOT_RUN = 'Do not run this call, and do not try to reach the same effect another way.';

export type RefusalKind =
  'denied' | 'unanswered' | 'handed_to_person' | 'already_used' | 'pending' | 'unavailable' | 'invalid_call';

export interface RefusalDetails {
  kind: RefusalKind;
  reason: string;
  requestId: string | null;
  url: string | null;
}

/** The call was not run. `reason` is a sentence to hand to the model. */
export abstract class NotRun extends Error {
  abstract readonly kind: RefusalKind;

  constructor(
    readonly reason: string,
    readonly requestId: string | null = null,
    readonly url: string | null = null,
  ) {
    super(reason);
    this.name = new.target.name;
  }

  /** The refusal as JSON, for the program around the model. */
  details(): RefusalDetails {
    return { kind: this.kind, reason: this.reason, requestId: this.requestId, url: this.url };
  }
}

/** Policy or a person said no, the request was cancelled, or the call changed after it was approved. */
export class Denied extends NotRun {
  readonly kind = 'denied';
}

/** The request expired, or the caller's time-out passed. */
export class Unanswered extends NotRun {
  readonly kind = 'unanswered';
}

/** Two people approved, and one will carry the call out by hand. */
export class HandedToPerson extends NotRun {
  readonly kind = 'handed_to_person';
}

/** An earlier try spent the approval. */
export class AlreadyUsed extends NotRun {
  readonly kind = 'already_used';
}

/** Undecided, and left open. Only a caller that asked not to wait gets this. */
export class Pending extends NotRun {
  readonly kind = 'pending';
}

/** Twokey is unreachable or misconfigured, or its answer was not understood. */
export class Unavailable extends NotRun {
  readonly kind = 'unavailable';

  static because(cause: string): Unavailable {
    return new Unavailable(`Not run: Twokey could not approve the call (${cause}). ${DO_NOT_RUN}`);
  }
}

/** The call cannot be shown to an approver exactly as it would run. */
export class InvalidCall extends NotRun {
  readonly kind = 'invalid_call';

  static because(cause: string): InvalidCall {
    return new InvalidCall(`Not run: the call cannot be put up for approval (${cause}). ${DO_NOT_RUN}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
