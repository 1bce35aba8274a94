"""The OpenAI Agents SDK: `Agent(..., tools=guard_tools([...]))`."""

import copy
import functools
import json
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from agents import FunctionTool, RunContextWrapper, Tool, ToolGuardrailFunctionOutput, ToolInputGuardrail
from agents.tool import (
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.tool_guardrails import ToolInputGuardrailData

from ._call import Call
from ._client import AsyncClient
from ._conversation import Conversation, text_of
from ._edit import before
from ._refusals import InvalidCall, NotRun
from ._report import Permit
from ._schema import require_fit
from ._settings import Settings, digest

__all__ = ["guard_tools"]

# The dicts that the SDK takes for content: by `type`, the keys of which each needs one.
CONTENT = {"text": {"text"}, "image": {"image_url", "file_id"}, "file": {"file_data", "file_url", "file_id"}}


def guard_tools(tools: Iterable[Tool], settings: Settings | None = None) -> list[Tool]:
    """Returns copies of function tools that ask before each call."""
    client = AsyncClient(settings, source="openai-agents")
    return [_guarded(tool, client) for tool in tools]


def _guarded(tool: Tool, client: AsyncClient) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"Twokey can guard only function tools, not a {type(tool).__name__}")
    if tool.needs_approval:
        raise TypeError(f"Twokey takes the place of needs_approval: remove it from {tool.name}")
    approved: WeakKeyDictionary[ToolContext[Any], tuple[str, Permit]] = WeakKeyDictionary()
    # The SDK fails the run if an output does not fit its schema.
    takes_note = tool.output_json_schema is None
    # The tool's own guardrails would not see an edit.
    is_editable = takes_note and not tool.tool_input_guardrails

    async def approve(context: ToolContext[Any], arguments: str) -> Permit:
        asked = _parse(arguments)
        check = functools.partial(require_fit, tool.params_json_schema, asked) if is_editable else None
        return await client.approve(
            Call(tool.qualified_name, asked), conversation=_conversation(context), check_edit=check
        )

    # The wait belongs in a guardrail, where it does not count toward the tool's time-out.
    async def ask(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        arguments = data.context.tool_arguments
        try:
            approved[data.context] = arguments, await approve(data.context, arguments)
        except NotRun as refusal:
            return ToolGuardrailFunctionOutput.reject_content(refusal.reason, {"twokey": refusal.details()})
        return ToolGuardrailFunctionOutput.allow()

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        asked, permit = approved.pop(context, (None, None))
        if permit and asked != arguments:
            await client.report(permit, "failed", "The call changed, and was never started.")
            permit = None
        try:
            # The SDK skips guardrails when it continues a nested agent, as does a direct call.
            permit = permit or await approve(context, arguments)
        except NotRun as refusal:
            return refusal.reason
        if permit.edit:
            arguments = context.tool_arguments = json.dumps(permit.edit.arguments)
        errors: list[Exception] = []
        run = _noting_errors(tool, errors).on_invoke_tool
        result = await client.execute(
            permit, lambda: run(context, arguments), lambda result: ("failed" if errors else "executed", result)
        )
        return _noted(result, permit.note) if permit.note and takes_note else result

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(ask, name="twokey")]
    return guarded


def _noting_errors(tool: FunctionTool, errors: list[Exception]) -> FunctionTool:
    """The SDK turns a tool's exception into text, which would be reported as a success."""

    async def note(context: RunContextWrapper[Any], error: Exception) -> Any:
        errors.append(error)
        return await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)

    return set_function_tool_failure_error_function(copy.copy(tool), note)


def _noted(result: object, note: str) -> object:
    def is_content(part: object) -> bool:
        if isinstance(part, dict):
            return any(part.get("type") == kind and part.keys() & keys for kind, keys in CONTENT.items())
        return isinstance(part, ToolOutputText | ToolOutputImage | ToolOutputFileContent)

    parts = list(result) if isinstance(result, list | tuple) else [result]
    # The SDK sends the model anything else as its `str`.
    return [ToolOutputText(text=note), *parts] if parts and all(map(is_content, parts)) else before(note, result)


def _parse(arguments: str) -> Any:
    try:
        return json.loads(arguments or "{}", object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidCall.because(f"its arguments are not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is given twice")
    return fields


def _conversation(context: ToolContext[Any]) -> Conversation:
    # The SDK has no id for a turn, but the user's messages stay the same throughout one.
    messages = [item for item in context.turn_input if isinstance(item, dict) and item.get("role") == "user"]
    group = context.run_config.group_id if context.run_config else None
    turn = digest([repr(message) for message in messages]) if messages else None
    return Conversation(group, turn, text_of(message.get("content") for message in messages))
