"""Sets limits that the script cannot raise again, and runs it."""

import os
import resource
import runpy

MEGABYTE = 1 << 20

# With no second process, the memory limit is that of the whole sandbox.
for limit, most in (
    (resource.RLIMIT_AS, 256 * MEGABYTE),
    (resource.RLIMIT_NPROC, 1),
    (resource.RLIMIT_CPU, 6),
    (resource.RLIMIT_FSIZE, 8 * MEGABYTE),
    (resource.RLIMIT_NOFILE, 32),
    (resource.RLIMIT_CORE, 0),
    (resource.RLIMIT_MSGQUEUE, 0),
):
    resource.setrlimit(limit, (most, most))
os.environ.clear()
runpy.run_path("/inspect.py", run_name="__main__")
