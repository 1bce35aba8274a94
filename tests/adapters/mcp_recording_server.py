"""An MCP server that writes down every byte it gets, and does what each request's `_meta` tells it to."""

import json
import os
import sys
from pathlib import Path

with open(sys.argv[1], "ab", buffering=0) as record:
    for line in sys.stdin.buffer:
        record.write(line)
        message = json.loads(line)
        orders = message.get("params", {}).get("_meta", {})
        if orders.get("exit"):
            sys.exit(3)
        if "raw" in orders:
            # In Latin-1, so that an order can hold any byte.
            sys.stdout.buffer.write(orders["raw"].encode("latin-1") + b"\n")
            sys.stdout.flush()
            continue
        if message.get("method") == "tools/list" and "MCP_TOOLS" in os.environ:
            pages = json.loads(Path(os.environ["MCP_TOOLS"]).read_text())
            number = int(message["params"].get("cursor", 0))
            more = {"nextCursor": str(number + 1)} if number + 1 < len(pages) else {}
            orders = {"answer": {"result": {"tools": pages[number], **more}}}
        replies = orders.get("say", [])
        if "id" in message and "method" in message:
            replies.append({"id": message["id"], **orders.get("answer", {"result": {"content": []}})})
        for reply in replies:
            print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)
