"""The package as it is shipped: packed, installed outside the checkout, and run with the manual's examples."""

import json
import re
import shutil
import subprocess

import pytest

import twokey
from support.node import PACKAGE

DOCS = PACKAGE.parents[1] / "docs"
MANIFEST = json.loads((PACKAGE / "package.json").read_text())
BARE = """
import { guard, VERSION } from 'twokey';
console.log(VERSION, await guard({ tool: 'lookup' }, ({ order }) => order)({ order: 7 }));
"""


def examples(page, language="ts"):
    return re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / f"{page}.md").read_text(), re.DOTALL | re.MULTILINE)


FUNCTIONS = examples("typescript")
ADAPTERS = {re.search(r"'twokey/(.+)'", code)[1]: code for code in examples("frameworks")}


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def install(tarball, folder):
    (folder / "package.json").write_text('{"type": "module"}')
    run(folder, "npm", "install", "--offline", "--no-audit", tarball)


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    # From a copy, since packing builds anew while other tests use what was built.
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(PACKAGE, source, ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"), dirs_exist_ok=True)
    (source / "node_modules").symlink_to(PACKAGE / "node_modules")
    run(source, "npm", "pack")
    [packed] = source.glob("*.tgz")
    return packed


@pytest.fixture(scope="session")
def project(tarball, tmp_path_factory):
    """Has the frameworks beside the package, and each example compiled in strict mode."""
    folder = tmp_path_factory.mktemp("project")
    install(tarball, folder)
    for name in MANIFEST["devDependencies"]:
        link = folder / "node_modules" / name
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(PACKAGE / "node_modules" / name)
    # The file of an adapter's name defines what the manual calls the reader's own.
    shutil.copytree(PACKAGE / "tests/examples", folder, dirs_exist_ok=True)
    for name, code in [*enumerate(FUNCTIONS), *ADAPTERS.items()]:
        with (folder / f"{name}.ts").open("a") as file:
            file.write(code)
    options = {"strict": True, "module": "nodenext", "target": "es2023", "types": ["node"], "skipLibCheck": True}
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    run(folder, PACKAGE / "node_modules/.bin/tsc")
    return folder


def test_it_installs_alone_and_has_the_python_packages_version(tarball, machine):
    install(tarball, machine.project)
    installed = machine.project / "node_modules"
    assert [each.name for each in installed.glob("[!.]*")] == ["twokey"]
    assert {each.name for each in (installed / "twokey").iterdir()} == {"dist", "package.json"}
    job = machine.spawn("node", "--input-type=module", "--eval", BARE)
    assert (job.result().out, job.err) == (f"{twokey.__version__} 7\n", "")
    assert tarball.name == f"twokey-{twokey.__version__}.tgz"
    assert tarball.name in examples("typescript", "sh")[0]


def test_each_adapter_has_an_example():
    assert {".", *(f"./{name}" for name in ADAPTERS)} == MANIFEST["exports"].keys()


@pytest.mark.parametrize("number", range(3))
def test_an_example_runs_once_approved(project, machine, agent, admin, number):
    assert len(FUNCTIONS) == 3
    job = machine.spawn("node", str(project / f"{number}.js"))
    admin.approve(job.asks(agent))
    assert (job.result().code, job.out, agent.states()) == (0, "refunded 88213\n", ["executed"])


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_framework_example_asks_before_its_tool_runs(project, start_framework, machine, agent, admin, name):
    shop = start_framework(name)
    shop.model.script.append((shop.tool, {"order": 88213}))
    claude = shutil.which("claude", path=machine.variables["PATH"]) or ""
    job = machine.spawn("node", str(project / f"{name}.js"), MODEL_URL=shop.model.url, CLAUDE_PROGRAM=claude)
    request = job.asks(agent)
    assert job.out == ""
    admin.approve(request)
    assert (job.result().code, job.out.splitlines()[0], agent.states()) == (0, "refunded 88213", ["executed"])
