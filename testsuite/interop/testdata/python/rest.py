"""A FastAPI service, whose own OpenAPI document gives Plait its tools. It prints its address."""

import socket
from typing import Annotated, Literal

import uvicorn
from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, Request, UploadFile
from pydantic import BaseModel, Field


def authorised(authorization: Annotated[str, Header()]):
    if authorization != "Bearer shop-key-0123456789":
        raise HTTPException(401)


app = FastAPI(dependencies=[Depends(authorised)], generate_unique_id_function=lambda route: route.name)
writes: list[str] = []


class Line(BaseModel):
    sku: str
    count: int = Field(1, gt=0)
    parts: list["Line"] = []


class Order(BaseModel):
    id: int
    lines: list[Line]
    note: str | None = None


@app.get("/orders")
def search(
    tag: Annotated[list[str], Query()] = [],
    state: Literal["open", "shut"] | None = None,
    x_request_id: Annotated[str | None, Header()] = None,
    theme: Annotated[str | None, Cookie()] = None,
) -> list:
    """Find orders by tag."""
    return [tag, state, x_request_id, theme]


@app.post("/orders", status_code=201)
def place(lines: list[Line]) -> Order:
    writes.append(f"place {lines[0].parts[0].sku}")
    return Order(id=2**63 - 1, lines=lines)


@app.delete("/orders/{name}", status_code=204)
def cancel(name: str):
    writes.append(f"cancel {name}")


@app.delete("/orders/{name}/history", status_code=204)
def forget(name: str):
    writes.append(f"forget {name}")


@app.post("/notes")
def annotate(text: Annotated[str, Form()], tags: Annotated[list[int], Form()]) -> list:
    return [text, tags]


@app.post("/refunds/{status}")
def refund(status: int, request: Request):
    """Answer with a status the first time, and succeed after that."""
    again = f"refund {request.headers['idempotency-key']}" in writes
    writes.append(f"refund {request.headers['idempotency-key']}")
    if not again:
        raise HTTPException(status, "the bank said no", {"Retry-After": "1"})


@app.post("/photos")
def upload(photo: UploadFile):
    pass


@app.get("/writes")
def take_writes() -> list[str]:
    taken, writes[:] = writes[:], []
    return taken


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
