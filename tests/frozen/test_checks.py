"""The comparisons can fail: each case doctors one place in a snapshot of the first release."""

import json

import pytest

from frozen import answers, command_line, openapi, sdk, settings
from frozen.release import FOLDER

GONE = object()
TEXT = {"type": "string"}
CREATE, LIST = "POST /api/v1/requests/create", "twokey requests list"


def check(module, name, path, value, message):
    """`path` is keys joined by `>`. Without a `message`, the change must pass."""
    old, new = (json.loads((FOLDER / "0.1.0" / name).read_bytes()) for _ in range(2))
    *parents, last = (int(key) if key.isdigit() else key for key in path.split(" > "))
    place = new
    for key in parents:
        place = place[key]
    if value is GONE:
        del place[last]
    else:
        place[last] = value(place[last]) if callable(value) else value
    assert new != old
    found = module.breaks(old, new)
    assert message in found if message else found == []


def schema(path):
    return f"components > schemas > {path}"


def without(unwanted):
    return lambda items: [each for each in items if each != unwanted]


def adding(more):
    return lambda items: [*items, more]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("paths > /api/v1/requests/create", GONE, f"{CREATE} is gone"),
        (
            "paths > /api/v1/requests/create > post > security",
            [{"other": []}],
            f"{CREATE} no longer takes one way to authenticate",
        ),
        (schema("Call > properties > secret_scope"), GONE, f"{CREATE} input.call.secret_scope is gone"),
        (schema("Vote > properties > comment"), GONE, f"{CREATE} answer.votes[].comment is gone"),
        (schema("Problem > properties > field"), GONE, f"{CREATE} error.error.field is gone"),
        (
            schema("AuditEntry > properties > description"),
            GONE,
            "POST /api/v1/audit/list answer.items[].description is gone",
        ),
        (schema("Risk > enum"), without("low"), f"{CREATE} input.risk has lost the value 'low'"),
        (schema("Band > oneOf > 0"), GONE, f"{CREATE} answer.session_risk.band has lost the value 'allow'"),
        (schema("Destination > oneOf > 1"), GONE, "POST /api/v1/channels/create input.destination.slack is gone"),
        (schema("NewRequest > required"), adding("summary"), f"{CREATE} input.summary is now required"),
        (
            schema("NewRequest > properties > consume > type"),
            "boolean",
            f"{CREATE} input.consume is no longer of type null",
        ),
        (schema("NewRequest > properties > turn > enum"), ["1"], f"{CREATE} input.turn now takes only some values"),
        (schema("Seconds > maximum"), 60, f"{CREATE} input.ttl_seconds has narrowed its maximum from 604800 to 60"),
        (
            schema("NewRequest > properties > prompt > pattern"),
            "^a",
            f"{CREATE} input.prompt has narrowed its pattern from None to ^a",
        ),
        (
            schema("ToolName > pattern"),
            "^[a-z*]{1,200}$",
            "POST /api/v1/audit/list input.kind has narrowed its pattern from ^[A-Za-z0-9_.:/-]{1,200}$"
            " to ^[a-z*]{1,200}$",
        ),
        (schema("Request > properties > approvals"), TEXT, f"{CREATE} answer.approvals is no longer of type integer"),
        (
            schema("Request > properties > url > type"),
            ["string", "null"],
            f"{CREATE} answer.url can now be of type null",
        ),
        (schema("Request > required"), without("url"), f"{CREATE} answer.url can now be absent"),
        ("paths > /api/v1/requests/new", {}, None),
        (schema("NewRequest > properties > new"), TEXT, None),
        (schema("Request > properties > new"), TEXT, None),
        (schema("Risk > enum"), adding("new"), None),
        (schema("Seconds > maximum"), 10**9, None),
        (schema("NewRequest > required"), [], None),
        (schema("Request > properties > summary > type"), "string", None),
    ],
)
def test_openapi(path, value, message):
    check(openapi, "openapi.json", path, value, message)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (f"commands > {LIST}", GONE, f"{LIST} is gone"),
        (f"commands > {LIST} > flags > --json", GONE, f"{LIST} --json is gone"),
        (f"commands > {LIST} > flags > --json > takes_value", True, f"{LIST} --json now takes a value"),
        (
            f"commands > {LIST} > flags > --limit > default",
            "5",
            f"{LIST} --limit has changed its default from 100 to 5",
        ),
        (f"commands > {LIST} > flags > --limit > required", True, f"{LIST} --limit is now required"),
        (f"commands > {LIST} > flags > --new", {"required": True}, f"{LIST} --new is now required"),
        (
            f"commands > {LIST} > flags > --url > variable",
            "URL",
            f"{LIST} --url has changed its variable from TWOKEY_URL to URL",
        ),
        (
            "commands > twokey > flags > --version > short",
            None,
            "twokey --version has changed its short from -V to None",
        ),
        ("commands > twokey > flags > --log-format > values", ["text"], "twokey --log-format has lost the value json"),
        ("commands > twokey apply > positionals > 0", GONE, "twokey apply FILE is gone"),
        ("commands > twokey restore > positionals > 0 > required", True, "twokey restore FILE is now required"),
        ("variables", without("TWOKEY_KEY"), "the variable TWOKEY_KEY is gone"),
        ("commands > twokey new", {}, None),
        (f"commands > {LIST} > flags > --new", {"required": False}, None),
        ("commands > twokey > flags > --log-format > values", adding("new"), None),
        ("commands > twokey apply > positionals > 0 > name", "POLICY", None),
    ],
)
def test_command_line(path, value, message):
    check(command_line, "command_line.json", path, value, message)


RUN = "twokey.Client.run"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("twokey.guard", GONE, "twokey.guard is gone"),
        ("twokey.Denied.reason", GONE, "twokey.Denied.reason is gone"),
        ("twokey.Denied.kind > value", "no", "twokey.Denied.kind is no longer 'denied'"),
        ("twokey.Denied > bases", without("NotRun"), "twokey.Denied is no longer a NotRun"),
        (f"{RUN} > is", "coroutine", f"{RUN} has changed from function to coroutine"),
        (f"{RUN} > parameters > conversation", GONE, f"{RUN}(conversation) is gone"),
        (
            f"{RUN} > parameters",
            lambda each: dict(reversed(each.items())) | {"new": each["conversation"]},
            f"{RUN}(call) has moved",
        ),
        (f"{RUN} > parameters > action > kind", "KEYWORD_ONLY", f"{RUN}(action) is now KEYWORD_ONLY"),
        (f"{RUN} > parameters > call > types", ["Call"], f"{RUN}(call) no longer takes Callable"),
        (f"{RUN} > parameters > new", {"kind": "KEYWORD_ONLY", "default": None}, f"{RUN}(new) is now required"),
        (
            "twokey.Settings > parameters > unattended > default",
            "True",
            "twokey.Settings(unattended) has changed its default from False to True",
        ),
        ("twokey.Client.approve > returns", adding("None"), "twokey.Client.approve can now return None"),
        ("twokey.new", {"is": "attribute"}, None),
        (f"{RUN} > parameters > new", {"kind": "KEYWORD_ONLY", "default": "1"}, None),
        (f"{RUN} > parameters > call > types", adding("str"), None),
    ],
)
def test_sdk(path, value, message):
    check(sdk, "sdk.json", path, value, message)


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ({"votes": [{"valid": True}]}, {"votes": [{"valid": 1}]}, ["it.votes[0].valid was True, and is 1"]),
        ({"votes": [1]}, {"votes": []}, ["it.votes was [1], and is []"]),
        ({"detail": "a"}, {}, ["it.detail is gone"]),
        ({"reason": "a"}, {"reason": "b"}, ["it.reason was 'a', and is 'b'"]),
        ({"arguments": {}}, {"arguments": {"new": 1}}, ["it.arguments was {}, and is {'new': 1}"]),
        ({"reason": "a", "reason_code": "c"}, {"reason": "b", "reason_code": "c", "new": 1}, []),
    ],
)
def test_answers(old, new, found):
    assert list(answers.differences(old, new, "it")) == found


def test_a_setting_that_the_file_leaves_out_is_named(tmp_path):
    file = tmp_path / "settings.toml"
    lines = (FOLDER / "settings.toml").read_text().splitlines()
    file.write_text("\n".join(line for line in lines if not line.startswith(("listen", "confidence_drop"))))
    assert {"listen", "trajectory.weights.confidence_drop"} <= set(settings.unset(file, tmp_path))
