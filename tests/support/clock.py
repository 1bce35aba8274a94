"""Another time of day for a child process, by libfaketime."""

import functools
import subprocess
from pathlib import Path


@functools.cache
def _library() -> str:
    return subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()


def clock_off_by(seconds: int) -> dict[str, str]:
    """The variables that do it. They leave its monotonic clock alone."""
    return {"LD_PRELOAD": _library(), "FAKETIME": f"{seconds:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


class Clock:
    """One that can be stepped while the processes that have its `variables` run."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "faketime"
        self.variables = clock_off_by(0) | {"FAKETIME_TIMESTAMP_FILE": str(self._file), "FAKETIME_NO_CACHE": "1"}
        del self.variables["FAKETIME"]
        self.set(0)

    def set(self, seconds: int) -> None:
        """To this far from the true time."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self._file)
