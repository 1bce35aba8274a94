"""Schemathesis makes bodies from /openapi.json. None may get a 5xx, or an answer off the schema."""

from collections import defaultdict

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from support.callers import Person

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
EXAMPLES = {schemathesis.GenerationMode.POSITIVE: 5, schemathesis.GenerationMode.NEGATIVE: 2}
# These name or reach another server, and made-up input could send a message to a stranger. tests/notify has them.
OUTBOUND = {"channels/create", "channels/update", "channels/test"}
ASKED = {"call": {"tool": "mail.send"}, "session": "chat"}


def proposal(proposer, tool):
    prohibition = proposer.api("prohibitions/create", tool=tool)
    made = proposer.propose("prohibitions/revoke", prohibition_id=prohibition["id"])
    return {"id": made["id"], "proposal_hash": made["proposal_hash"]}


def real_values(admin, agent):
    """Random ids would only ever get a 404, so these take their place. By operation, noun, or "" for any.

    What can be disabled or revoked is a bystander's, never that of the two callers.
    """
    other = admin.agent()
    bystander = admin.person("auditor")
    proposer = admin.person("admin")
    request = agent.api("requests/create", **ASKED)
    cancelled = agent.api("requests/cancel", id=agent.api("requests/create", **ASKED)["id"])
    return {
        "": {
            "agent_id": other.id,
            "user_id": bystander.api("auth/me")["id"],
            "grant_id": admin.grant(other.id, "spare")["id"],
            "key_id": admin.api("keys/create", agent_id=other.id, name="spare")["id"],
            "token_id": admin.api("tokens/create", name="spare")["id"],
            "rule_id": admin.api("rules/create", name="spare", when="tool == 'spare'", effect="require_approval")["id"],
            "session_id": request["session_id"],
            "request_hash": request["request_hash"],
            "domain": "general",
            "environment": "development",
            "cursor": None,
        },
        "requests": {"id": request["id"]},
        "batches": {"id": agent.api("requests/batch", session="chat", requests=[ASKED])["id"]},
        # An open request would hold the wait, and a cancel would close it for the operations after.
        "requests/wait": {"id": cancelled["id"]},
        "requests/cancel": {"id": cancelled["id"]},
        "proposals": proposal(proposer, "voted"),
        "proposals/cancel": proposal(proposer, "cancelled"),
    }


def cookie(person):
    return {"Cookie": f"twokey={person.http.cookies['twokey']}"}


def exercise(operation, callers, values, statuses):
    for mode, examples in EXAMPLES.items():

        @seed(2)
        @settings(
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            if case.meta.generation.mode.is_positive and isinstance(case.body, dict):
                case.body = {name: values.get(name, value) for name, value in case.body.items()}
            for headers in callers:
                # A session of its own, so that no cookie carries over from one caller to the next.
                with requests.Session() as session:
                    session.trust_env = False
                    response = case.call(session=session, headers=headers)
                case.validate_response(response, checks=CHECKS)
                statuses.add(response.status_code)

        check()


def test_no_input_gets_a_server_error_or_an_answer_off_the_schema(own_server):
    admin = Person(own_server, "admin")
    agent = admin.agent()
    leaver = Person(own_server, "admin")
    values = real_values(admin, agent)
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema = schemathesis.openapi.from_url(f"{own_server.url}/openapi.json", config=config)

    assert {f"/api/v1/{name}" for name in OUTBOUND} <= schema.raw_schema["paths"].keys()

    statuses = defaultdict(set)
    for path in schema.raw_schema["paths"]:
        name = path.removeprefix("/api/v1/")
        if name in OUTBOUND:
            continue
        person = leaver if name in ("auth/login", "auth/logout") else admin
        callers = [cookie(person), {"Authorization": f"Bearer {agent.key}"}]
        fitting = values[""] | values.get(name.split("/")[0], {}) | values.get(name, {})
        exercise(schema[path]["POST"], callers, fitting, statuses[name])

    assert admin.api("channels/list")["items"] == []
    # A run that locked itself out would pass on nothing but refusals.
    assert admin.api("auth/me")["username"] == "admin"
    assert agent.api("agents/get")["status"] == "active"
    succeeded = [name for name, seen in statuses.items() if 200 in seen]
    assert len(succeeded) > len(statuses) / 2, dict(statuses)
