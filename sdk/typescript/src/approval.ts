/** One call's way from asking to a spent approval. */

import { randomUUID } from 'node:crypto';

import { type Arguments, attached, type Call, type HashedCall, hashedForm, summaryOf } from './call.js';
import { type Conversation, conversationFields } from './conversation.js';
import { type Edit, type EditCheck, editOf, unfitReason, withTypesOf } from './edit.js';
import { same } from './json.js';
import { commentNote, type Permit, permitOf } from './permit.js';
import {
  AlreadyUsed,
  Denied,
  DO_NOT_RUN,
  HandedToPerson,
  InvalidCall,
  messageOf,
  type NotRun,
  Pending,
  Unanswered,
  Unavailable,
} from './refusals.js';
import { NEVER_STARTED, report } from './report.js';
import { type ApiRequest, requestOf } from './request.js';
import { type Resolved, sourceOf } from './settings.js';
import { type Answer, Failure, now, pause, post } from './transport.js';

type Refusal = new (reason: string, requestId: string | null, url: string | null) => NotRun;

const LONGEST_WAIT = 30;
const UNDECIDED = ['pending_approval', 'reviewing'];
// By a request's state, or by the outcome of a consume.
const REFUSALS = new Map<string, Refusal>([
  ['denied', Denied],
  ['cancelled', Denied],
  ['expired', Unanswered],
  ['approved_for_manual_execution', HandedToPerson],
  ['manual_only', HandedToPerson],
]);
const SPENT = ['consumed', 'executed', 'failed', 'already_consumed'];

interface Terms {
  describe: () => Call<object> | Promise<Call<object>>;
  settings: Resolved;
  source: string;
  signal: AbortSignal;
  conversation?: Conversation;
  resumeKey?: string;
  checkEdit?: EditCheck;
}

export class Approval {
  readonly #terms: Terms;
  // Never derived from the call or saved: two tries that shared it would both be granted.
  readonly #attempt = randomUUID();
  readonly #call: HashedCall;
  readonly #evidence: unknown[];
  readonly #checkEdit?: EditCheck;
  readonly #create: object;
  readonly #giveUp: number;
  #request?: ApiRequest;
  #edit: Edit | null = null;
  #deadline = 0;
  #mayExist = false;
  #isSettled = false;

  /** `first` is what `describe` gave at the start. */
  constructor(first: Call<object>, terms: Terms) {
    const { settings } = terms;
    this.#terms = terms;
    this.#call = hashedForm(first, settings);
    this.#evidence = attached(first);
    // Files were chosen for the first arguments, and would not follow an edit.
    this.#checkEdit = this.#evidence.length ? undefined : terms.checkEdit;
    this.#create = {
      call: this.#call,
      summary: summaryOf(first),
      evidence: this.#evidence.length ? this.#evidence : undefined,
      accepts_edits: Boolean(this.#checkEdit),
      idempotency_key: terms.resumeKey ?? randomUUID(),
      sources: [sourceOf(settings, terms.source)],
      ttl_seconds: settings.ttlSeconds,
      on_behalf_of: settings.onBehalfOf,
      unattended: settings.unattended,
      ...conversationFields(terms.conversation),
    };
    this.#giveUp = now() + (settings.timeoutSeconds ?? Infinity);
  }

  /** Resolves only after `granted`. After any rejection, call `abandon`. */
  async obtain(): Promise<Permit> {
    const { settings, signal } = this.#terms;
    let request: ApiRequest;
    try {
      request = await this.#untilGranted();
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      const isInvalid = failure.status === 413 || /^(call\.arguments|call\.tool|evidence)/.test(failure.field);
      const kind = isInvalid ? InvalidCall : Unavailable;
      const { reason } = kind.because(failure.message);
      settings.logger.warn(reason);
      throw this.#about(kind, reason);
    }
    // The arguments could change, or the caller give up, while the answer was on its way.
    if (!same(await this.#current(), this.#call)) throw this.#changed();
    signal.throwIfAborted();
    const permit = permitOf(request, structuredClone(this.#edit?.arguments ?? this.#call.arguments), this.#edit);
    for (const comment of permit.comments) settings.logger.info(`${commentNote(comment)} (${permit.url})`);
    return permit;
  }

  /** Leaves no card in the queue for a call that nobody will run. */
  async abandon(): Promise<void> {
    if (this.#isSettled || !this.#mayExist) return;
    const { settings, resumeKey } = this.#terms;
    const briefly = { until: now() + Math.min(settings.retrySeconds, 2), seconds: 2 };
    try {
      // The same key finds the request, or takes its place if it is still on its way.
      const { id } = this.#request ?? requestOf(await post(settings, 'requests/create', this.#create, briefly));
      await post(settings, 'requests/cancel', { id }, briefly).catch(async (failure: Failure) => {
        if (failure.status !== 409) throw failure;
        if (resumeKey !== undefined) return;
        // Nobody else knows the request, so if it is spent, this try spent it.
        const { state, url, claimed_by } = requestOf(await post(settings, 'requests/get', { id }, briefly));
        if (state === 'consumed' && !claimed_by)
          await report(settings, { requestId: id, url }, 'failed', NEVER_STARTED);
      });
    } catch (failure) {
      settings.logger.warn(`Could not cancel the request, which will expire instead: ${messageOf(failure)}`);
    }
  }

  async #untilGranted(): Promise<ApiRequest> {
    let request = await this.#ask();
    if (request.outcome === 'granted') return request;
    for (;;) {
      if (request.state === 'authorized') {
        if (await this.#consume(request)) return request;
      } else if (!UNDECIDED.includes(request.state)) {
        throw this.#refusal(request.state, request.reason, request.claimed_by);
      }
      request = await this.#wait(request);
    }
  }

  async #ask(): Promise<ApiRequest> {
    const { settings, signal } = this.#terms;
    const body = { ...this.#create, consume: true, attempt_id: this.#attempt };
    const until = Math.min(now() + settings.retrySeconds, this.#giveUp);
    const onDoubt = () => (this.#mayExist = true);
    const request = this.#note(await post(settings, 'requests/create', body, { until, signal, onDoubt }));
    if (UNDECIDED.includes(request.state)) settings.logger.info(`Waiting for approval: ${request.url}`);
    return request;
  }

  async #wait({ id, reason }: ApiRequest): Promise<ApiRequest> {
    const { settings, signal, resumeKey } = this.#terms;
    if (resumeKey !== undefined) {
      this.#isSettled = true;
      throw this.#about(Pending, reason);
    }
    const left = this.#giveUp - now();
    if (left <= 0)
      throw this.#about(Unanswered, 'Nobody approved the call in time. This is no denial, but do not run it.');
    const seconds = Math.ceil(Math.min(left, LONGEST_WAIT));
    const limits = { until: Math.min(this.#deadline, this.#giveUp), seconds: seconds + 10, signal };
    const request = this.#note(await post(settings, 'requests/wait', { id, timeout_seconds: seconds }, limits));
    // A server that is stopping answers at once, and must not be asked in a tight loop.
    if (UNDECIDED.includes(request.state)) await pause(0.05, signal);
    return request;
  }

  /** False if a recheck wants more votes. */
  async #consume(request: ApiRequest): Promise<boolean> {
    const { settings, signal } = this.#terms;
    const edit = editOf(request);
    const call = edit ? await this.#edited(edit, request.call) : await this.#current();
    this.#edit = edit && { ...edit, arguments: call.arguments };
    const body = { id: request.id, call, attempt_id: this.#attempt };
    const until = Math.max(Math.min(this.#deadline, this.#giveUp), now() + settings.retrySeconds);
    const { outcome, reason } = (await post(settings, 'requests/consume', body, { until, signal })).fields;
    if (outcome === 'request_mismatch') throw this.#changed();
    if (outcome !== 'granted' && outcome !== 'pending') throw this.#refusal(String(outcome), String(reason));
    return outcome === 'granted';
  }

  /** The call as it is about to run, once it is known that it can. */
  async #edited(edit: Edit, approved: HashedCall): Promise<HashedCall> {
    try {
      if (!this.#checkEdit) throw new Error('this caller takes no edits');
      const edited = withTypesOf(this.#call.arguments, edit.arguments, 'arguments') as Arguments;
      if ((await this.#checkEdit(structuredClone(edited))) === false) throw new Error('they do not fit the tool');
      const call = hashedForm({ ...(await this.#terms.describe()), arguments: edited }, this.#terms.settings);
      for (const name of ['mutation_verb', 'egress_target']) {
        const [made, seen] = [call, approved].map((each) => (each[name] ?? 'none') as string);
        if (made !== seen) throw new Error(`they make its ${name} ${made}, but policy saw ${seen}`);
      }
      return call;
    } catch (error) {
      throw this.#about(InvalidCall, unfitReason(edit, messageOf(error)));
    }
  }

  async #current(): Promise<HashedCall> {
    const call = await this.#terms.describe();
    // The hash leaves the files out, so the server could not tell.
    if (!same(attached(call), this.#evidence)) throw this.#changed();
    return hashedForm(call, this.#terms.settings);
  }

  #note(answer: Answer): ApiRequest {
    this.#request = requestOf(answer);
    this.#deadline = now() + (Date.parse(this.#request.expires_at) - answer.at) / 1000;
    return this.#request;
  }

  #refusal(word: string, reason: string, claimedBy?: string | null): NotRun {
    const kind = REFUSALS.get(word);
    if (!kind && !SPENT.includes(word))
      return this.#about(Unavailable, Unavailable.because(`it answered '${word}'`).reason);
    this.#isSettled = true;
    if (kind) return this.#about(kind, reason);
    // The server's sentence for these states describes the request, and forbids nothing.
    const warning = word === 'already_consumed' ? '' : ' Do not run the call again.';
    return this.#about(claimedBy ? HandedToPerson : AlreadyUsed, reason + warning);
  }

  #changed(): NotRun {
    return this.#about(Denied, `Not run: the call changed after it was put up for approval. ${DO_NOT_RUN}`);
  }

  #about(kind: Refusal, reason: string): NotRun {
    return new kind(reason, this.#request?.id ?? null, this.#request?.url ?? null);
  }
}
