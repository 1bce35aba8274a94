"""The model and its sandbox get masks in place of secrets."""

import hashlib
import json

from support.model import inspect, verdict
from support.planted import github_mask, github_token, password, shows

PRINT_ALL = (
    "import os\n"
    "for folder, _, names in os.walk('/evidence'):\n"
    "    for name in names:\n"
    "        print(open(os.path.join(folder, name), encoding='utf-8').read())"
)


def curl(token):
    return f'curl -H "Authorization: Bearer {token}" https://api.example.com/user'


def script(token):
    return {"path": "run.sh", "role": "script", "content": f"{curl(token)}\n"}


def all_that_was_sent(bench):
    return json.dumps([turn.body for turn in bench.turns])


def test_the_model_gets_masks_for_a_call_its_summary_its_files_and_earlier_calls(bench):
    in_call, in_file, earlier = (github_token() for _ in range(3))
    bench.ask(tool="lookup", command=curl(earlier), session="chat")
    bench.review(verdict(), command=curl(in_call), summary=f"Use {in_call}", evidence=[script(in_file)], session="chat")

    packet = bench.turns[0].packet
    assert packet["call"]["arguments"] == {"command": curl(github_mask(in_call))}
    assert packet["summary"] == f"Use {github_mask(in_call)}"
    assert packet["files"][0]["content"] == script(github_mask(in_file))["content"]
    assert json.loads(packet["earlier_calls"][0]["arguments"]) == {"command": curl(github_mask(earlier))}
    assert not any(shows(all_that_was_sent(bench), token) for token in [in_call, in_file, earlier])


def test_the_sandbox_gets_masks_in_every_file(bench):
    in_call, in_file, supplied, earlier = tokens = [github_token() for _ in range(4)]
    bench.ask(tool="lookup", command=curl(earlier), session="chat")
    asked = {"command": curl(in_call), "evidence": [script(in_file)], "session": "chat", "supplies_files": True}
    request = bench.ask(inspect(PRINT_ALL, "lib.sh"), verdict(), **asked)
    assert bench.agent.api("requests/wait", id=request["id"])["review"]["files_wanted"] == ["lib.sh"]
    bench.agent.api("requests/supply", id=request["id"], files=[script(supplied) | {"path": "lib.sh"}])
    bench.finished(request)

    told = bench.turns[1].inspection
    assert told["result"] == "succeeded"
    assert [github_mask(token) in told["output"] for token in tokens] == [True] * 4
    assert not any(shows(all_that_was_sent(bench), token) for token in tokens)


def test_a_password_is_masked_by_its_arguments_name(bench):
    earlier, secret = password(), password()
    bench.replies.extend([inspect(PRINT_ALL), verdict()])
    for tool, value in [("lookup", earlier), ("login", secret)]:
        call = {"tool": tool, "arguments": {"user": "deploy", "password": value}}
        request = bench.agent.api("requests/create", call=call, summary=f"Sign in with {value}", session="chat")
    bench.finished(request)

    [masked] = bench.admin.api("requests/get", id=request["id"])["secrets"]
    assert bench.turns[0].packet["call"]["arguments"] == {"user": "deploy", "password": masked["mask"]}
    assert masked["mask"] in bench.turns[1].inspection["output"]
    assert not any(shows(all_that_was_sent(bench), value) for value in [earlier, secret])


def test_what_the_model_allows_is_the_exact_call(bench):
    token = github_token()
    attached = {"path": "notes.txt", "role": "script", "content": f"Use {token}\n"}
    request = bench.review(inspect(), verdict(), command=curl(token), evidence=[attached])
    assert (request["call"]["arguments"], request["secrets"]) == ({"command": curl(token)}, [])
    assert bench.consume(request) == "granted"

    [shown] = bench.files(request)
    assert (shown["file"]["content"], shown["is_masked"]) == (f"Use {github_mask(token)}\n", True)
    assert shown["digest"] == hashlib.sha256(attached["content"].encode()).hexdigest()
