"""Lends the official Python MCP client to a test: each line of input names one of its methods, and each line of output
is what that gave. The first line of output is the revision that was agreed."""

import json
import sys
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def relay(mode: str, server: dict[str, Any]) -> None:
    async with httpx2.AsyncClient(headers=server.get("headers"), timeout=None, trust_env=False) as http:
        url = server.get("url")
        transport = streamable_http_client(url, http_client=http) if url else StdioServerParameters(**server)
        async with Client(transport, mode=mode) as client:
            print(json.dumps(client.protocol_version), flush=True)
            async for line in anyio.wrap_file(sys.stdin):
                method, arguments = json.loads(line)
                result = await getattr(client, method)(**arguments)
                print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)


anyio.run(relay, *json.loads(sys.argv[1]))
