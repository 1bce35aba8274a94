"""Pydantic AI: `Agent(..., capabilities=[TwokeyCapability()])`."""

from dataclasses import dataclass
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from ._call import Call
from ._client import AsyncClient
from ._conversation import Conversation
from ._exact import exact
from ._refusals import NotRun
from ._report import Status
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
        try:
            permit = await self.client.approve(
                lambda: Call(name, exact(tool_args, "arguments", _round_trip)),
                conversation=Conversation(ctx.conversation_id, ctx.run_id),
            )
        except NotRun as refusal:
            return ToolReturn(refusal.reason, metadata={"twokey": refusal.details()})
        return await self.client.execute(permit, lambda: self.wrapped.call_tool(name, tool_args, ctx, tool), _read)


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
