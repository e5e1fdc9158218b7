"""An MCP server that the official SDK protects with OAuth, and is the authorization server of.

It listens on a free loopback port, and prints its URL first. A refresh token works once.
POST /test/expire ends the access tokens, /test/revoke the refresh tokens too, and /test/state nothing.
Each answers with the grants and the writes so far, and every token.
"""

import secrets
import socket
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import JSONResponse

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
clients, codes, access, refresh = {}, {}, {}, {}
state = {"grants": [], "writes": [], "tokens": []}


def issue(grant, client_id, scopes, resource):
    token = OAuthToken(access_token=secrets.token_urlsafe(), expires_in=3600)
    access[token.access_token] = AccessToken(token=token.access_token, client_id=client_id, scopes=scopes, resource=resource)
    state["grants"].append(grant)
    state["tokens"].append(token.access_token)
    if grant != "client_credentials":
        token.refresh_token = secrets.token_urlsafe()
        refresh[token.refresh_token] = RefreshToken(token=token.refresh_token, client_id=client_id, scopes=scopes, resource=resource)
        state["tokens"].append(token.refresh_token)
    return token


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client):
        clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_urlsafe()
        codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=time.time() + 300, **params.model_dump(exclude={"state"}))
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return issue("authorization_code", client.client_id, code.scopes, code.resource)

    async def load_refresh_token(self, client, token):
        return refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        return issue("refresh_token", client.client_id, scopes, token.resource)

    async def load_access_token(self, token):
        return access.get(token)


server = MCPServer("guarded", log_level="ERROR", auth_server_provider=Provider(), auth=AuthSettings(
    issuer_url=origin, resource_server_url=origin + "/mcp", validate_token_resource=True, required_scopes=["notes"],
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["notes"]),
))


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def whoami() -> str:
    """Gives the token away, as a careless server may."""
    token = get_access_token()
    return f"{token.client_id} with {token.token}"


@server.tool()
def note(text: str) -> str:
    state["writes"].append(text)
    return "noted"


@server.custom_route("/test/{action}", methods=["POST"])
async def steer(request):
    if request.path_params["action"] != "state":
        access.clear()
    if request.path_params["action"] == "revoke":
        refresh.clear()
    return JSONResponse(state)


sdk = server.streamable_http_app()


async def app(scope, receive, send):
    """Adds the client credentials grant, which the SDK's token endpoint lacks."""
    if scope.get("path") != "/token":
        return await sdk(scope, receive, send)
    request = Request(scope, receive)
    body, form = await request.body(), await request.form()

    async def again():
        return {"type": "http.request", "body": body}

    if form["grant_type"] != "client_credentials":
        await sdk(scope, again, send)
    elif (form.get("client_id"), form.get("client_secret")) != ("robot", "the-robots-own-secret"):
        await JSONResponse({"error": "invalid_client"}, 401)(scope, receive, send)
    else:
        token = issue("client_credentials", "robot", form["scope"].split(), form["resource"])
        await JSONResponse(token.model_dump(exclude_none=True))(scope, receive, send)


print(origin + "/mcp", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
