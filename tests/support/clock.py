"""Another time of day for a child process, by libfaketime."""

import functools
import subprocess


@functools.cache
def _library() -> str:
    return subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()


def clock_off_by(seconds: int) -> dict[str, str]:
    """The variables that do it. They leave its monotonic clock alone."""
    return {"LD_PRELOAD": _library(), "FAKETIME": f"{seconds:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
