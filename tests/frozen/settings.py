"""The settings file: which keys the binary knows, and what it makes of them."""

import re
import shutil
import ssl
import subprocess
import tomllib
from collections.abc import Iterator
from pathlib import Path

import httpx

from production.replica import twokey
from support.callers import Json
from support.certificates import Authority
from support.server import PASSWORD, binary, environment, eventually


def unset(file: Path, scratch: Path) -> list[str]:
    """The settings that the file leaves out. The binary lists a table's keys when it meets an unknown one."""

    def within(table: Json, path: list[str]) -> Iterator[str]:
        probe = scratch / "probe.toml"
        probe.write_text(f"{'.'.join([*path, 'no_such_setting'])} = 1\n")
        refusal = twokey("backup", scratch / "never.db", "--config", probe, "--data", scratch / "none").stderr
        listed = re.search(r"unknown field `no_such_setting`, expected (.*)", refusal)
        # Below the top, a table may instead have keys of the user's choice.
        assert listed or len(path) > 1, refusal
        for name in re.findall(r"`(\w+)`", listed[1]) if listed else []:
            if name not in table:
                yield ".".join([*path, name])
            elif isinstance(table[name], dict):
                yield from within(table[name], [*path, name])

    return list(within(tomllib.loads(file.read_text()), []))


def in_effect(file: Path, scratch: Path) -> Json:
    """Serves with nothing but this file, and returns the settings that the start logged."""
    authority, log = Authority(scratch), scratch / "server.log"
    authority.server()
    shutil.copy(file, scratch / "twokey.toml")
    with log.open("w") as out:
        variables = environment(TWOKEY_ADMIN_PASSWORD=PASSWORD)
        command = [binary(), "serve", "--config", "twokey.toml"]
        process = subprocess.Popen(command, cwd=scratch, env=variables, stdout=out, stderr=out)
    try:
        eventually(lambda: process.poll() is not None or "is running at" in log.read_text(), "the server to start")
        said = log.read_text()
        assert "is running at https://twokey.example.com\n" in said, said
        assert "Metrics are at http://127.0.0.1:" in said, said
        assert (scratch / "elsewhere.db").exists()
        [address] = re.findall(r'"address":"(127\.0\.0\.1:\d+)"', said)
        trust = ssl.create_default_context(cafile=authority.file)
        # The tests' certificates lack extensions that Python 3.13 began to insist on.
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with httpx.Client(base_url=f"https://{address}/api/v1", verify=trust, trust_env=False, timeout=60) as http:
            http.post("auth/login", json={"username": "admin", "password": PASSWORD}).raise_for_status()
            [entry] = http.post("audit/list", json={"kind": "settings.changed"}).raise_for_status().json()["items"]
        return entry["event"]["data"]["settings"]
    finally:
        process.kill()
        process.wait()
