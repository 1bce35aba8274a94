/** Ask Twokey before a tool runs. The framework adapters are modules of their own. */

export type { Arguments, Call, Evidence } from './call.js';
export { Client, type ApproveOptions, type Described, type RunOptions } from './client.js';
export { conversation, type Conversation } from './conversation.js';
export type { Edit, EditCheck } from './edit.js';
export { guard, type GuardOptions, type Guarded, type Noted } from './guard.js';
export type { Comment, Permit } from './permit.js';
export {
  AlreadyUsed,
  Denied,
  HandedToPerson,
  InvalidCall,
  NotRun,
  Pending,
  Unanswered,
  Unavailable,
  type RefusalDetails,
  type RefusalKind,
} from './refusals.js';
export type { Status } from './report.js';
export { VERSION, type Logger, type Settings } from './settings.js';
