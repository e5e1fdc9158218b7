"""An ordinary worker of Temporal's Python SDK, which knows nothing of Plait.

It reports each call on standard error.
"""

import asyncio
import functools
import os
import signal
import sys
from dataclasses import dataclass

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

tools = []
lookups = 0


def tool(function):
    @functools.wraps(function)
    async def reported(arguments):
        print("call", function.__name__, activity.info().activity_id, file=sys.stderr)
        return await function(arguments)

    tools.append(activity.defn(reported))


@dataclass
class Lead:
    name: str
    scores: list[int] | None = None


@tool
async def lookup(lead: Lead) -> Lead:
    global lookups
    if (lookups := lookups + 1) == 1:
        raise ConnectionError("the database is restarting")
    return Lead(lead.name, [3, 4])


@tool
async def measure(arguments: dict) -> int:
    return len(arguments["text"])


@tool
async def refuse(_: dict) -> None:
    raise ApplicationError("there is no such lead", non_retryable=True)


@tool
async def notify(_: dict) -> None:
    pass


@tool
async def bounce(_: dict) -> None:
    raise RuntimeError("the mailbox is full")


@tool
async def hang(_: dict) -> None:
    await asyncio.Event().wait()


@tool
async def book(arguments: dict) -> dict:
    return {"id": "room of " + arguments["guest"]}


@tool
async def unbook(arguments: dict) -> None:
    print("freed", arguments["id"], file=sys.stderr)


async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    async with Worker(client, task_queue="foreign", activities=tools):
        print("ready", file=sys.stderr)
        await stop.wait()


asyncio.run(main())
