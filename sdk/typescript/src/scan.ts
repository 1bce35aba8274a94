/** Having the server check text for injection patterns, where it cannot go into the report. */

import type { Resolved } from './settings.js';
import { Failure, NOT_TWOKEY, post } from './transport.js';

const LARGEST_PIECE = 1_000_000;
const SMALLEST_PIECE = 2_000;
const LONGEST_GAP = 64;
// Stands at a cut, which must not pass for the start or the end of a sentence.
const CUT = 'x';
const FILLER = /^(?:[\s\p{Cc}\p{Cf}\p{Mn}_*'\u2019\u2800-]|\u115f|\u1160)*$/u;

/** Adds to `found` as it goes, so that a `Failure` loses none of the earlier finds. */
export async function scan(settings: Resolved, text: string, found: Set<string>): Promise<void> {
  const data = Buffer.from(text.length > SMALLEST_PIECE ? withoutLongGaps(text) : text);
  let size = LARGEST_PIECE;
  let start = 0;
  for (;;) {
    const end = Math.min(start + size, data.length);
    const piece = data.toString('utf8', boundary(data, start), boundary(data, end));
    const output = (start ? CUT : '') + piece + (end < data.length ? CUT : '');
    let signals: unknown;
    try {
      signals = (await post(settings, 'requests/scan', { output }, { seconds: 30 })).fields.output_signals;
    } catch (failure) {
      // The server, or a proxy before it, may have a lower limit.
      size = Math.floor((end - start) / 2);
      if (failure instanceof Failure && failure.status === 413 && size >= SMALLEST_PIECE) continue;
      throw failure;
    }
    if (!Array.isArray(signals) || !signals.every((signal) => typeof signal === 'string'))
      throw new Failure(NOT_TWOKEY);
    for (const signal of signals) found.add(signal);
    if (end === data.length) return;
    // The overlap holds any phrase that the cut went through.
    start = end - Math.floor(size / 8);
  }
}

/** The start of the character that this byte is in. */
function boundary(data: Buffer, index: number): number {
  while (((data[index] ?? 0) & 0xc0) === 0x80) index--;
  return index;
}

/** The server reads across a gap of any length, so padding could stretch a phrase beyond the overlap. */
function withoutLongGaps(text: string): string {
  const fillers = new Set([...new Set(text)].filter(isFiller));
  const parts: string[] = [];
  let copied = 0;
  let gapStart = 0;
  let position = 0;
  for (const character of text + CUT) {
    if (!fillers.has(character)) {
      if (position - gapStart > LONGEST_GAP) {
        parts.push(text.slice(copied, gapStart), shortened(text.slice(gapStart, position)));
        copied = position;
      }
      gapStart = position + character.length;
    }
    position += character.length;
  }
  return parts.join('') + text.slice(copied);
}

function shortened(gap: string): string {
  const head = [...gap.slice(0, LONGEST_GAP)].slice(0, LONGEST_GAP / 2);
  const tail = [...gap.slice(-LONGEST_GAP)].slice(-LONGEST_GAP / 2);
  return head.join('') + (gap.includes('\n') ? '\n' : '') + tail.join('');
}

function isFiller(character: string): boolean {
  const code = character.codePointAt(0) ?? 0;
  // The server reads tag characters as the ASCII that they mirror.
  const read = code >= 0xe0020 && code < 0xe007f ? String.fromCodePoint(code - 0xe0000) : character;
  return FILLER.test(read.normalize('NFKD'));
}
