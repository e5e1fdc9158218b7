"""A shop's tools, written as people write them, for either Python library.

    shop.py fastmcp|mcp stdio|http

Over HTTP it listens on a free loopback port, and prints its URL first.
"""

import socket
import sys
from datetime import datetime, timedelta, timezone
from enum import Enum
from typing import Annotated, Any, Literal, Optional

import uvicorn
from mcp.types import ResourceLink, TextContent, ToolAnnotations
from pydantic import BaseModel, Field

library, transport = sys.argv[1:]
if library == "fastmcp":
    from fastmcp import FastMCP as Server
    from fastmcp.exceptions import ToolError
    from fastmcp.utilities.types import Image
else:
    from mcp.server.mcpserver import Image, MCPServer as Server
    from mcp.server.mcpserver.exceptions import ToolError

server = Server("shop", instructions="Amounts are in cents.")
read = server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
write = server.tool(annotations=ToolAnnotations(read_only_hint=False))

ORDER_ID = 2**63 - 1
PLACED = datetime(2026, 3, 1, 9, 30, tzinfo=timezone.utc)


class Speed(str, Enum):
    STANDARD = "standard"
    EXPRESS = "express"


class Address(BaseModel):
    city: str = Field(description="The city, without its country")
    postcode: Optional[str] = None


class Order(BaseModel):
    id: int
    placed: datetime
    speed: Speed
    address: Address


@read
def motto() -> str:
    """The shop's motto."""
    return 'Say "héllo"\nto lamps'


@read
def postcode() -> str:
    """The shop's postcode."""
    return "10115"


@read
def config_file() -> str:
    """The text of config.json."""
    return '{"open": true,  "tax": 0.190}'


@read
def latest_order_id() -> int:
    """The id of the latest order."""
    return ORDER_ID


@read
def is_open() -> bool:
    """Whether the shop is open."""
    return False


@read
def cities(limit: int = 2) -> list[str]:
    """The cities that have a warehouse."""
    return ["Oslo", "São Paulo"][:limit]


@read
def products(limit: int = 2) -> list[dict]:
    """The products on sale."""
    return [{"sku": "lamp", "cents": 1999}, {"sku": "desk", "cents": 24900}][:limit]


@read
def untyped_products():
    """The products on sale, from a function with no return type."""
    return products()


@read
def stock() -> dict:
    """How many of each product there are."""
    return {"lamp": 3, "desk": 0}


@read
def order(id: int) -> Order:
    """One order."""
    if id != ORDER_ID:
        raise ToolError(f"there is no order {id}")
    return Order(id=id, placed=PLACED, speed=Speed.EXPRESS, address=Address(city="Oslo"))


@read
def orders() -> list[Order]:
    """Every order."""
    return [order(ORDER_ID)]


@read
def coupon(code: str) -> Optional[str]:
    """What a coupon gives, if it exists."""
    return {"SPRING": "10% off"}.get(code)


@read
def due(placed: datetime, days: Annotated[int, Field(ge=1, le=30)] = 2) -> datetime:
    """When an order is due."""
    return placed + timedelta(days=days)


@read
def share(cents: int, people: int) -> float:
    """Each person's share of an amount."""
    return cents / people


@read
def photo() -> Image:
    """A photo of the lamp."""
    return Image(data=b"\x89PNG" + bytes(96), format="png")


@read
def invoice():
    """The latest invoice."""
    return [
        TextContent(type="text", text="The invoice is ready."),
        ResourceLink(type="resource_link", name="invoice.pdf", uri="shop://invoices/7", mime_type="application/pdf"),
    ]


@write
def clear_basket() -> None:
    """Empty the basket."""


# The tools below answer with the repr of what Python was given.


@read
def take_text(text: str) -> str:
    """Show a text."""
    return ascii(text)


@read
def take_int(number: int) -> str:
    """Show a whole number."""
    return ascii(number)


@read
def take_time(when: datetime) -> str:
    """Show a time."""
    return ascii(str(when))


@read
def take_texts(texts: list[str]) -> str:
    """Show a list of texts."""
    return ascii(texts)


@read
def take_rows(rows: list[dict]) -> str:
    """Show a list of objects."""
    return ascii(rows)


@read
def take_dict(data: dict[str, Any]) -> str:
    """Show an object."""
    return ascii(data)


@write
def ship(
    address: Address,
    speed: Speed = Speed.STANDARD,
    wrap: Literal["none", "gift"] = "none",
    note: Optional[str] = "no note",
    label: str = "no label",
) -> str:
    """Ship the basket."""
    return ascii((address, speed.value, wrap, note, label))


if transport == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = server.http_app() if library == "fastmcp" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
