"""Lets the TypeScript tests drive the official Python SDK's client.

The one argument is the server to launch, as JSON. Each line on stdin is a request, and gets
one line on stdout: `{"result"}`, or `{"error"}` for a JSON-RPC error.
"""

import asyncio
import json
import sys
from typing import Any

from mcp import Client, MCPError, StdioServerParameters
from pydantic import BaseModel


async def answer(client: Client, request: dict[str, Any]) -> object:
    result: BaseModel
    match request:
        case {"method": "revision"}:
            return client.protocol_version
        case {"method": "list"}:
            result = await client.list_tools()
        case {"method": "call", "name": str(name), "arguments": dict(arguments)}:
            result = await client.call_tool(name, arguments)
        case _:
            raise ValueError(f"unknown request: {request}")
    return result.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def main() -> None:
    server = StdioServerParameters.model_validate_json(sys.argv[1])
    async with Client(server, read_timeout_seconds=60) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                reply = {"result": await answer(client, json.loads(line))}
            except MCPError as error:
                reply = {"error": {"code": error.code, "message": error.message}}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
