"""Ending a process that may run under libfaketime."""

import signal
import subprocess
from pathlib import Path


def cut_off(process: subprocess.Popen, how: signal.Signals) -> None:
    """Also removes libfaketime's shared memory, which only a process that exits by itself does."""
    process.send_signal(how)
    process.wait(60)
    for name in [f"faketime_shm_{process.pid}", f"sem.faketime_sem_{process.pid}"]:
        Path("/dev/shm", name).unlink(missing_ok=True)
