"""A server on the official Python package, which speaks both revisions. With `http PORT`, it prints its port."""

import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from pydantic import Field

server = MCPServer("notes", log_level="ERROR")


@server.tool()
def lookup(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return f"found in {region}"


@server.tool()
async def append(path: str, text: str, ctx: Context) -> str:
    for step in range(2):
        await ctx.report_progress(step, 2, "appending")
    with await anyio.to_thread.run_sync(open, path, "a") as file:
        file.write(text)
    return "appended"


@server.tool()
def sign(ctx: Context, title: str = "note") -> str | InputRequiredResult:
    if ctx.input_responses:
        return f"{title} signed by {ctx.input_responses['who'].content['name']}"
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    question = ElicitRequest(params=ElicitRequestFormParams(message="Who signs?", requested_schema=schema))
    return InputRequiredResult(input_requests={"who": question}, request_state="asked")


@server.tool()
async def linger(path: str) -> str:
    mark = Path(path).write_text
    try:
        mark("started")
        await anyio.sleep_forever()
    finally:
        mark("stopped")


if sys.argv[1:2] == ["http"]:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
