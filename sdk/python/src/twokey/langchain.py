"""LangChain and LangGraph: `create_agent(..., middleware=[TwokeyMiddleware()])`."""

import copy
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from ._call import Call
from ._client import AsyncClient, Client
from ._conversation import Conversation, text_of
from ._edit import Edit, EditCheck, before
from ._output import Serialized
from ._refusals import NotRun, Pending, Unavailable
from ._report import Status
from ._schema import require_fit
from ._settings import Settings, digest

__all__ = ["TwokeyMiddleware"]

Result = ToolMessage | Command[Any]


class TwokeyMiddleware(AgentMiddleware[Any, Any]):
    """Asks before every tool call. List it last, so that no other middleware changes a call after it.

    With `interrupt`, an undecided call pauses the graph instead of blocking it.
    """

    def __init__(self, settings: Settings | None = None, *, interrupt: bool = False) -> None:
        super().__init__()
        self._interrupts = interrupt
        self._client = Client(settings, source="langchain")
        self._async_client = AsyncClient(settings, source="langchain")

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        try:
            permit = self._client.approve(
                lambda: _call(request),
                conversation=_conversation(request),
                resume_key=self._resume_key(request),
                check_edit=_check(request),
            )
        except NotRun as refusal:
            return _refuse(request, refusal)
        result = self._client.execute(permit, lambda: handler(_edited(request, permit.edit)), _read)
        return cast(Result, _noted(result, request, permit.note))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        try:
            permit = await self._async_client.approve(
                lambda: _call(request),
                conversation=_conversation(request),
                resume_key=self._resume_key(request),
                check_edit=_check(request),
            )
        except NotRun as refusal:
            return _refuse(request, refusal)
        result = await self._async_client.execute(permit, lambda: handler(_edited(request, permit.edit)), _read)
        return cast(Result, _noted(result, request, permit.note))

    def _resume_key(self, request: ToolCallRequest) -> str | None:
        if not self._interrupts:
            return None
        thread, call_id = _conversation(request).session, request.tool_call["id"]
        if not thread or not call_id:
            raise Unavailable.because("interrupting needs a checkpointer, a thread_id and tool-call ids")
        # Some models number their calls afresh in each message, so the message is part of the key.
        asking = (message for message in _newest_first(request) if isinstance(message, AIMessage))
        message_id = next((ai.id for ai in asking if any(call["id"] == call_id for call in ai.tool_calls)), None)
        return f"langgraph:{digest(thread, message_id, call_id)}"


def _call(request: ToolCallRequest) -> Call:
    # An earlier middleware can swap the tool and leave the call's name as it was.
    return Call(request.tool.name if request.tool else request.tool_call["name"], request.tool_call["args"])


def _check(request: ToolCallRequest) -> EditCheck | None:
    if not (tool := request.tool):
        return None

    def check(edited: dict[str, Any]) -> None:
        # The schema that the model sees, so without injected arguments.
        require_fit(convert_to_openai_tool(tool)["function"]["parameters"], request.tool_call["args"], edited)

    return check


def _edited(request: ToolCallRequest, edit: Edit | None) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": copy.deepcopy(edit.arguments)}) if edit else request


def _noted(result: Any, request: ToolCallRequest, note: str | None) -> Any:
    """Puts the note into the call's message, wherever a command holds that."""
    if not note:
        return result
    if isinstance(result, ToolMessage) and result.tool_call_id == request.tool_call["id"]:
        return result.model_copy(update={"content": _before(result.content, note)})
    if isinstance(result, Command):
        return replace(result, update=_noted(result.update, request, note))
    if type(result) is list:
        return [_noted(item, request, note) for item in result]
    if type(result) is dict:
        if result.get("tool_call_id") == request.tool_call["id"] and "content" in result:
            return result | {"content": _before(result["content"], note)}
        return {key: _noted(item, request, note) for key, item in result.items()}
    return result


def _before(content: str | list[Any], note: str) -> str | list[Any]:
    return before(note, content) if isinstance(content, str) else [{"type": "text", "text": note}, *content]


def _newest_first(request: ToolCallRequest) -> list[object]:
    state = request.state
    if not isinstance(state, list):
        state = state.get("messages", []) if isinstance(state, Mapping) else getattr(state, "messages", [])
    return list(reversed(state))


def _conversation(request: ToolCallRequest) -> Conversation:
    thread = request.runtime.config.get("configurable", {}).get("thread_id")
    messages = [message for message in _newest_first(request) if isinstance(message, HumanMessage)]
    # Middleware writes such messages too, for instance a summary of what tools have returned.
    said = text_of(message.content for message in reversed(messages) if "lc_source" not in message.additional_kwargs)
    return Conversation(None if thread is None else str(thread), messages[0].id if messages else None, said)


def _refuse(request: ToolCallRequest, refusal: NotRun) -> ToolMessage:
    # `interrupt` returns once for each earlier resume, and then raises. What it returns is ignored:
    # resuming runs the wrapper from its top, and only Twokey's answer counts.
    while isinstance(refusal, Pending):
        interrupt({"twokey": refusal.details(), "tool_call": request.tool_call})
    return ToolMessage(
        refusal.reason,
        tool_call_id=request.tool_call["id"],
        name=request.tool_call["name"],
        status="error",
        artifact={"twokey": refusal.details()},
    )


def _read(result: Result) -> tuple[Status, object]:
    if isinstance(result, ToolMessage):
        # LangChain has already turned a result that was no text into its JSON or its `str`.
        content = Serialized(result.content) if isinstance(result.content, str) else result.content
        return "failed" if result.status == "error" else "executed", content
    return "executed", result
