"""Follows the manual's page on setting up a team, command by command."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

from support.callers import Agent, Person
from support.machine import SETTINGS, Machine, confirm_login
from support.server import PASSWORD, binary, environment, eventually

PAGE = (Path(__file__).resolve().parents[2] / "docs/team.md").read_text()
INVITE, APPLY, JOIN = re.findall(r"^```sh\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
[POLICY] = re.findall(r"^```toml\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
BASH = ["bash", "-euo", "pipefail", "-c"]


def through_hook(laptop, tool, **arguments):
    settings = json.loads((laptop.home / SETTINGS["claude-code"]).read_text())
    words = shlex.split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"])
    event = laptop.event("claude-code", "PreToolUse", tool_name=tool, tool_input=arguments, tool_use_id=tool)
    return laptop.spawn(*words, stdin=event)


def waiting_for(person):
    query = {"view": "needs-me", "limit": 20, "shown": []}
    queue = person.http.post(f"{person.server.url}/api/console/queue", json=query).json()
    return [row["id"] for row in reversed(queue["rows"])]


def first_waiting(person):
    return person.api("requests/get", id=eventually(lambda: waiting_for(person), "a request")[0])


def test_an_empty_server_comes_to_guard_twelve_laptops(own_server, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/twokey").symlink_to(binary())
    shell = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin", "TWOKEY_URL": own_server.url}
    admin = Person(own_server, "admin")
    token = admin.api("tokens/create", name="rollout", scopes=["policy", "accounts"])["token"]
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/platform.toml").write_text(POLICY)

    def as_admin(script):
        variables = environment(TWOKEY_TOKEN=token) | shell | {"PATH": f"{shell['PATH']}:{os.environ['PATH']}"}
        return subprocess.check_output([*BASH, script], env=variables, cwd=tmp_path, text=True, timeout=60)

    people = {}
    for name, link in map(str.split, as_admin(INVITE).splitlines()):
        joined = {"token": link.split("token=")[1], "password": PASSWORD}
        assert admin.http.post(f"{own_server.url}/api/console/join", json=joined).status_code == 200
        people[name] = Person(own_server, name)
    admin = Person(own_server, "admin")
    sre = people.pop("sre-1")
    as_admin(APPLY)
    assert len(people) == 12

    with ExitStack() as stack:
        laptops = {}
        for name in people:
            laptops[name] = stack.enter_context(closing(Machine(tmp_path / name, Agent(own_server, "", ""))))
            laptops[name].variables = shell | {"HOME": str(laptops[name].home)}
            (laptops[name].home / ".claude").mkdir()
        joining = {name: laptop.spawn(*BASH, JOIN) for name, laptop in laptops.items()}
        for name, job in joining.items():
            result = confirm_login(job, people[name])
            assert (result.code, "Claude Code: protected" in result.out) == (0, True), result

        building = {name: through_hook(laptop, "Bash", command=f"make {name}") for name, laptop in laptops.items()}
        for name, person in people.items():
            request = first_waiting(person)
            assert [each["id"] for each in person.api("requests/list")["items"]] == [request["id"]]
            assert request["call"]["arguments"]["command"] == f"make {name}"
            person.approve(request)
            assert building[name].result().code == 0
        assert sre.api("requests/list")["items"] == []

        restarting = through_hook(laptops["dev-1"], "mcp__production__restart", service="shop")
        request = first_waiting(sre)
        assert waiting_for(people["dev-1"]) == []
        sre.approve(request)
        assert restarting.result().code == 0

    assert as_admin(APPLY) == "No changes.\n"
    assert len(admin.api("agents/list")["items"]) == 12
