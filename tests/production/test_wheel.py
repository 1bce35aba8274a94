"""The Python SDK as it is shipped."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from support.machine import Machine

SOURCE = Path(__file__).parents[2] / "sdk/python"
PROGRAM = """
import sys, twokey

@twokey.guard(tool="payments.refund")
def refund(order):
    return f"refunded {order}"

assert twokey.__file__.startswith(sys.prefix)
print(refund(7))
"""


def link_dependencies(package, site):
    """Only those that it declares, from the tests' own environment, so that no index is needed."""
    for needed in map(Requirement, package.requires or []):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            found = metadata.distribution(needed.name)
            assert found.version in needed.specifier
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (site / name).exists():
                    (site / name).symlink_to(found.locate_file(name))
            link_dependencies(found, site)


def test_the_wheel_installs_and_runs_an_approval(agent, admin, tmp_path, cleanup):
    def python(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], check=True, timeout=300)

    fresh, offline = tmp_path / "venv", ["--quiet", "--no-index", "--no-deps"]
    python("pip", "wheel", *offline, "--no-build-isolation", "--wheel-dir", tmp_path, SOURCE)
    [wheel] = tmp_path.glob("twokey-*-py3-none-any.whl")
    python("venv", "--without-pip", fresh)
    python("pip", "--python", fresh / "bin/python", "install", *offline, wheel)
    [site] = fresh.glob("lib/python*/site-packages")
    [installed] = metadata.distributions(path=[str(site)])
    link_dependencies(installed, site)
    assert (site / "twokey/py.typed").exists()

    machine = Machine(tmp_path, agent)
    cleanup.callback(machine.close)
    job = machine.spawn(str(fresh / "bin/python"), "-I", "-c", PROGRAM)
    admin.approve(job.asks(agent))
    assert (job.result().code, job.out, agent.states()) == (0, "refunded 7\n", ["executed"])
