"""Makes a list of tool calls through whichever official MCP client is first on the path, and prints what came back."""

import asyncio
import json
import sys

import mcp


async def use(client, calls):
    def plain(model):
        return model.model_dump(mode="json", by_alias=True, exclude_none=True)

    tools = plain(await client.list_tools())["tools"]
    return {"tools": tools, "results": [plain(await client.call_tool(name, arguments)) for name, arguments in calls]}


async def main(program, env, calls):
    server = mcp.StdioServerParameters(command=program, args=["mcp", "--control"], env=env)
    if hasattr(mcp, "Client"):
        async with mcp.Client(server) as client:
            return await use(client, calls) | {"version": client.protocol_version}
    async with mcp.stdio_client(server) as pipes, mcp.ClientSession(*pipes) as client:
        hello = await client.initialize()
        return await use(client, calls) | {"version": hello.protocolVersion}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(sys.argv[1], *json.load(sys.stdin)))))
