"""A server on the official Python SDK, over HTTP. It prints its address, and with the argument
`oauth` it is also an authorization server that lets anyone in.
"""

import base64
import secrets
import socket
import sys
import time

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.shared.auth import OAuthToken

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(20)
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(20), secrets.token_hex(20)
        owner = {"client_id": client.client_id, "scopes": []}
        self.access[access] = AccessToken(token=access, resource=f"{BASE}/mcp", **owner)
        self.refresh[refresh] = RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


listener = socket.create_server(("127.0.0.1", 0))
BASE = f"http://127.0.0.1:{listener.getsockname()[1]}"
provider = Provider()
protection = {
    "auth_server_provider": provider,
    "auth": AuthSettings(
        issuer_url=BASE,
        resource_server_url=f"{BASE}/mcp",
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=True),
    ),
}
server = MCPServer("shop", log_level="ERROR", **(protection if "oauth" in sys.argv else {}))


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def logo() -> Image:
    """The shop's logo."""
    return Image(data=base64.b64decode(PNG), format="png")


@server.tool()
def team(ctx: Context) -> str:
    return f"team {ctx.headers.get('x-team')}"


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new and green", name="sprouted")
    await ctx.notify_tools_changed()
    return "grown"


@server.tool()
def expire(everything: bool = False) -> str:
    provider.access.clear()
    if everything:
        provider.refresh.clear()
    return "expired"


@server.resource("shop://hours")
def hours() -> str:
    return "nine to five"


@server.resource("shop://items/{name}")
def item(name: str) -> str:
    return f"{name} is in stock"


@server.prompt()
def review(file: str, focus: str = "bugs") -> str:
    """Review a file."""
    return f"Review {file} for {focus}."


print(f"{BASE}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
