"""Pydantic AI: `Agent(..., capabilities=[TwokeyCapability()])`."""

import json
from dataclasses import dataclass, replace
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic_ai import ModelRetry, RunContext, ToolFailed, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ToolReturnPart, UserPromptPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from ._call import Call
from ._client import AsyncClient
from ._conversation import Conversation, text_of
from ._edit import before, same
from ._exact import exact
from ._refusals import NotRun
from ._report import Status
from ._schema import require_fit
from ._settings import Settings

__all__ = ["TwokeyCapability"]


@dataclass
class TwokeyCapability(AbstractCapability[Any]):
    """Asks before every call of a function tool or toolset."""

    settings: Settings | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        # A key does not belong in an agent's spec.
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    # Not `wrap_tool_execute`: every `before_tool_execute` runs inside that, and may replace the arguments.
    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Gate(toolset, AsyncClient(self.settings, source="pydantic-ai"))


@dataclass
class _Gate(WrapperToolset[Any]):
    client: AsyncClient

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        edited: dict[str, Any] = {}

        def check(arguments: dict[str, Any]) -> None:
            nonlocal edited
            require_fit(tool.tool_def.parameters_json_schema, _shown(tool_args), arguments)
            edited = tool.args_validator.validate_json(json.dumps(arguments), context=ctx.validation_context)
            if not same(_shown(edited), arguments):
                raise ValueError(f"the tool would read them as {json.dumps(_shown(edited), ensure_ascii=False)}")

        try:
            permit = await self.client.approve(
                lambda: Call(name, _shown(tool_args)),
                conversation=Conversation(ctx.conversation_id, ctx.run_id, _said(ctx)),
                # An `args_validator` has run already, and would not see an edit.
                check_edit=None if tool.args_validator_func else check,
            )
        except NotRun as refusal:
            return ToolReturn(refusal.reason, metadata={"twokey": refusal.details()})
        arguments = edited if permit.edit else tool_args
        try:
            result = await self.client.execute(
                permit, lambda: self.wrapped.call_tool(name, arguments, ctx, tool), _read
            )
        except (ModelRetry, ToolFailed) as error:
            if permit.note:
                error.message = before(permit.note, error.message)
            raise
        return _noted(result, permit.note) if permit.note else result


def _shown(arguments: dict[str, Any]) -> Any:
    return exact(arguments, "arguments", _round_trip)


def _noted(result: object, note: str) -> ToolReturn[Any]:
    """The note goes beside the value, which keeps its type."""
    returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
    content = [returned.content] if isinstance(returned.content, str) else returned.content or []
    return replace(returned, content=[note, *content])


def _round_trip(value: object) -> object:
    """Validated arguments hold models, dates and the like. Their JSON is exact if it reads back as the same value."""
    try:
        adapter = TypeAdapter(type(value))
    except PydanticUserError as error:
        raise ValueError from error
    if adapter.validate_json(adapter.dump_json(value, by_alias=True, round_trip=True)) != value:
        raise ValueError
    return adapter.dump_python(value, mode="json", by_alias=True, round_trip=True)


def _read(result: object) -> tuple[Status, object]:
    if isinstance(result, ToolReturn):
        return "executed", [result.return_value, result.content] if result.content else result.return_value
    return "executed", result


def _said(ctx: RunContext[Any]) -> str:
    # What a tool returns beside its result reaches the model as a user's prompt, in the same message.
    messages = [message for message in ctx.messages if not any(isinstance(p, ToolReturnPart) for p in message.parts)]
    contents = [part.content for message in messages for part in message.parts if isinstance(part, UserPromptPart)]
    return text_of(contents if ctx.prompt in contents else [*contents, ctx.prompt])
