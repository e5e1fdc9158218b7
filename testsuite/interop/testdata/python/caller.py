"""Calls Plait's /mcp with the MCP SDK's client, and checks /openapi.json with an OpenAPI library."""

import asyncio
import json
import sys
import urllib.request

from mcp import Client
from openapi_pydantic import parse_obj


async def main(url):
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async with Client(url + "/mcp") as client:
        tools = await client.list_tools()
        reply = await client.call_tool("a", {"input": "a question"}, progress_callback=note)
    description = parse_obj(json.load(urllib.request.urlopen(url + "/openapi.json")))
    print(json.dumps({
        "tools": [tool.name for tool in tools.tools],
        "answer": reply.content[0].text,
        "named": progress[0] == "started " + reply.meta["plait/request_id"],
        "operation": description.paths["/v1/runs"].post.operationId,
    }))


asyncio.run(main(sys.argv[1]))
