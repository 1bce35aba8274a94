"""Having the server check text for injection patterns, where it cannot go into the report."""

import re
import time
import unicodedata

from ._retry import Failure, post
from ._transport import Flow

LARGEST_PIECE = 1_000_000
SMALLEST_PIECE = 2_000
LONGEST_GAP = 64
# The server reads tag characters as the ASCII that they mirror.
TAGS = range(0xE0020, 0xE007F)
# Stands at a cut, which must not pass for the start or the end of a sentence.
CUT = "x"


def scan(text: str, found: list[str], retry_seconds: float) -> Flow[None]:
    """Adds to `found` as it goes, so that a `Failure` loses none of the earlier finds."""
    data = (_without_long_gaps(text) if len(text) > SMALLEST_PIECE else text).encode()
    size = LARGEST_PIECE
    start = 0
    while True:
        end = min(start + size, len(data))
        piece = (CUT if start else "") + data[start:end].decode(errors="ignore") + (CUT if end < len(data) else "")
        try:
            answer = yield from post("scan", {"output": piece}, time.monotonic() + retry_seconds, seconds=30)
        except Failure as failure:
            # The server, or a proxy before it, may have a lower limit.
            size = (end - start) // 2
            if failure.status != 413 or size < SMALLEST_PIECE:
                raise
            continue
        signals = answer.fields.get("output_signals")
        if not isinstance(signals, list) or not all(isinstance(signal, str) for signal in signals):
            raise Failure("the server at its URL does not answer like Twokey")
        found.extend(signal for signal in signals if signal not in found)
        if end == len(data):
            return
        # The overlap holds any phrase that the cut went through.
        start = end - size // 8


def _without_long_gaps(text: str) -> str:
    """The server reads across a gap of any length, so padding could stretch a phrase beyond the overlap."""
    fillers = "".join(filter(_is_filler, set(text)))
    if not fillers:
        return text

    def shorten(gap: re.Match[str]) -> str:
        return gap[0][: LONGEST_GAP // 2] + ("\n" if "\n" in gap[0] else "") + gap[0][-LONGEST_GAP // 2 :]

    return re.sub(f"[{re.escape(fillers)}]{{{LONGEST_GAP + 1},}}", shorten, text)


def _is_filler(character: str) -> bool:
    if ord(character) in TAGS:
        character = chr(ord(character) - 0xE0000)
    return all(
        part.isspace() or part in "_*'\u2019-\u115f\u1160\u2800" or unicodedata.category(part) in ("Cc", "Cf", "Mn")
        for part in unicodedata.normalize("NFKD", character)
    )
