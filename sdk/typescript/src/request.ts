/** The fields of the API's request that the package reads. */

import type { HashedCall } from './call.js';
import { type Answer, Failure, NOT_TWOKEY } from './transport.js';

export interface Vote {
  username: string;
  decision: string;
  valid: boolean;
  comment?: string | null;
}

export interface ApiRequest {
  id: string;
  url: string;
  state: string;
  reason: string;
  expires_at: string;
  call: HashedCall;
  outcome?: string | null;
  votes?: Vote[];
  edited_by?: string | null;
  claimed_by?: string | null;
  confirmed_by?: string | null;
  batch_comment?: string | null;
}

export function requestOf({ fields }: Answer): ApiRequest {
  const hasTexts = ['id', 'url', 'state', 'reason', 'expires_at'].every((name) => typeof fields[name] === 'string');
  const request = fields as unknown as ApiRequest;
  if (!hasTexts || Number.isNaN(Date.parse(request.expires_at))) throw new Failure(NOT_TWOKEY);
  return request;
}
