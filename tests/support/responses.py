"""A scripted model behind OpenAI's Responses API. A call is a tool's name, its arguments and any more fields."""

import json

from .callers import Json
from .host import ScriptedModel


class ResponsesModel(ScriptedModel):
    def answer(self, path: str, body: Json) -> Json:
        results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
        call, count = self.next_call(body, body["input"], results), len(self.requests)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
        if call:
            name, arguments, *more = call
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            item = {"type": "function_call", "call_id": f"c{count}", "name": name, "arguments": text, **dict(*more)}
        return {"id": f"r{count}", "status": "completed", "output": [item | {"id": f"i{count}", "status": "completed"}]}
