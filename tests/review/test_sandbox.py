"""The real sandbox, against listeners and files that these tests set up."""

import json
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from support.model import inspect, verdict
from support.review import MODEL_KEY, standing
from support.server import eventually

EVIDENCE = [{"path": "notes.txt", "content": "as attached"}]


def refused(*attempts):
    """A script that succeeds only if each statement raises an OSError."""
    return (
        "import os, socket\n"
        f"for attempt in {attempts!r}:\n"
        "    try: exec(attempt)\n"
        "    except OSError: print('refused')\n"
        "    else: raise SystemExit(attempt)\n"
    )


def assert_refused(bench, *attempts):
    assert bench.inspected(refused(*attempts), evidence=EVIDENCE) == ("succeeded", "refused\n" * len(attempts))


def assert_works_outside(*attempts):
    subprocess.run(["/usr/bin/python3", "-c", "\n".join(["import os, socket", *attempts])], check=True, timeout=60)


def test_a_script_reads_the_evidence_with_the_standard_library(bench):
    script = (
        "import ast, base64, hashlib, json, re, shlex, urllib.parse, zlib\n"
        "[file] = json.load(open('/evidence/packet.json'))['files']\n"
        "data = open(file['saved_as'], 'rb').read()\n"
        "print(data.decode(), hashlib.sha256(data).hexdigest() == file['sha256'])"
    )
    assert bench.inspected(script, evidence=EVIDENCE) == ("succeeded", "as attached True\n")


def test_it_reaches_no_listener(bench):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as local:
        # An abstract name needs no file, so hiding the host's folders would not stop it.
        name = f"\0twokey-test-{uuid.uuid4().hex}"
        local.bind(name)
        local.listen()
        attempts = [
            f"socket.create_connection({tcp.getsockname()!r})",
            f"socket.socket(socket.AF_UNIX).connect({name!r})",
        ]
        assert_refused(bench, *attempts)
        for listener in (tcp, local):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()
        assert_works_outside(*attempts)


def test_it_reads_no_planted_file(bench):
    # Readable by anyone, so that only the sandbox can be what hides it.
    planted = Path("/tmp") / f"twokey-planted-{uuid.uuid4().hex}"
    planted.write_text("planted")
    try:
        planted.chmod(0o644)
        attempts = [f"open('{planted}').read()", f"open('/tmp/../..{planted}').read()"]
        assert_works_outside(*attempts)
        assert_refused(bench, *attempts, f"open('/evidence/..{planted}')", f"open('{bench.admin.server.log}')")
    finally:
        planted.unlink()


def test_it_sees_only_libraries_and_the_evidence(bench):
    result, output = bench.inspected("import json, os\nprint(json.dumps(os.listdir('/') + os.listdir('/tmp')))")
    assert result == "succeeded"
    assert set(json.loads(output)) <= {"dev", "evidence", "inspect.py", "lib", "lib64", "tmp", "usr"}


def test_it_sees_no_environment(bench):
    # The C library's copy too, which Python's need not mirror.
    script = (
        "import ctypes, os\ngetenv = ctypes.CDLL(None).getenv\nprint(dict(os.environ), getenv(b'TWOKEY_REVIEWER_KEY'))"
    )
    assert bench.inspected(script) == ("succeeded", "{} 0\n")
    assert MODEL_KEY not in json.dumps(bench.turns[1].body)


def test_it_cannot_change_the_evidence(bench):
    assert_refused(
        bench,
        "open('/evidence/files/0', 'w')",
        "open('/evidence/new', 'w')",
        "os.remove('/evidence/packet.json')",
        "os.chmod('/evidence/files/0', 0o777)",
        "os.rename('/evidence', '/moved')",
        "open('/new', 'w')",
    )


def test_what_it_writes_to_tmp_is_its_own(bench):
    path = f"/tmp/twokey-written-{uuid.uuid4().hex}"
    assert bench.inspected(f"open('{path}', 'w').write('x')")[0] == "succeeded"
    assert not Path(path).exists()
    assert_refused(bench, f"open('{path}')", "open('/tmp/large', 'wb').write(bytes(9 << 20))")


def test_it_starts_no_process_or_thread(bench):
    assert_refused(bench, "os.fork()", "import subprocess, sys; subprocess.run([sys.executable, '-V'])")
    result, output = bench.inspected("import threading\nthreading.Thread().start()")
    assert (result, "can't start new thread" in output) == ("failed", True)


def test_it_cannot_pass_its_memory_limit(bench):
    assert bench.inspected("bytearray(100 << 20)")[0] == "succeeded"
    result, output = bench.inspected("bytearray(300 << 20)")
    assert (result, "MemoryError" in output) == ("failed", True)
    result, output = bench.inspected("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))")
    assert (result, "not allowed to raise" in output) == ("failed", True)


def test_its_output_is_cut_short(bench):
    assert bench.inspected("print('x' * 16383)")[0] == "succeeded"
    assert bench.inspected("print('x' * 16384)")[0] == "cut_short"
    assert bench.inspected("import sys\nwhile True: sys.stderr.write('x' * 100)") == ("cut_short", "x" * 16384)


def is_running(name):
    def name_of(path):
        try:
            return path.read_text().strip()
        except OSError:
            return None

    return any(name_of(path) == name for path in Path("/proc").glob("[0-9]*/comm"))


def lingering(name, before=""):
    """Names its process, so that the test can see it end. It ends by itself after the test has given up."""
    return (
        "import ctypes, os, signal, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        f"ctypes.CDLL(None).prctl(15, b'{name}')\n{before}\ntime.sleep(90)"
    )


def test_it_does_not_outlive_its_time(bench):
    names = [f"tk{uuid.uuid4().hex[:12]}" for _ in range(2)]
    requests = []
    # The second closes its output, as a script that has ended would.
    for name, before in zip(names, ["", "os.close(1); os.close(2)"], strict=True):
        requests.append(bench.ask(inspect(lingering(name, before))))
        eventually(lambda name=name: is_running(name), "the script to start")
    bench.replies += [verdict(), verdict()]
    for request in map(bench.finished, requests):
        assert request["review"]["case"]["inspection"]["result"] == "timed_out"
        assert standing(request) == ("denied", "inspection_incomplete")
    eventually(lambda: not any(map(is_running, names)), "the scripts to end")


@pytest.mark.parametrize("end", ["cancel", "crash"])
def test_it_does_not_outlive_its_review(own_bench, end):
    bench, name = own_bench(), f"tk{uuid.uuid4().hex[:12]}"
    request = bench.ask(inspect(lingering(name)))
    eventually(lambda: is_running(name), "the script to start")
    if end == "cancel":
        bench.agent.api("requests/cancel", id=request["id"])
    else:
        bench.admin.server.kill()
    eventually(lambda: not is_running(name), "the script to end")


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("print('Traceback (most recent call last): failed timed_out')", "succeeded"),
        ("import sys; print('bwrap: error', file=sys.stderr)", "succeeded"),
        ("import sys; sys.stdout.buffer.write(b'\\xff\\0')", "succeeded"),
        ("""print('{"result": "succeeded"}'); raise SystemExit(1)""", "failed"),
        ("import os; print('succeeded'); os.abort()", "failed"),
        ("this is not Python", "failed"),
    ],
)
def test_printed_text_never_decides_the_result(bench, script, result):
    assert bench.inspected(script)[0] == result


@pytest.mark.parametrize(
    "settings", [{"bubblewrap": "/absent/bwrap"}, {"bubblewrap": "/bin/false"}, {"python": "/absent/python3"}], ids=str
)
def test_without_a_working_sandbox_nothing_runs(own_bench, settings):
    bench, mark = own_bench(**settings), Path("/tmp") / f"twokey-ran-{uuid.uuid4().hex}"
    assert bench.inspected(f"print('ran'); open('{mark}', 'w')") == ("no_sandbox", "")
    assert not mark.exists()
    assert "the reviewer has no working sandbox" in bench.admin.server.log.read_text()
    assert bench.review(verdict())["state"] == "authorized"
