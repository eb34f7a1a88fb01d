"""Prefect's server as a child process: `python -m wouldbe.flows.server_process [UI_PORT]`.

It prints its address when ready, or else why it cannot use its database. It stops when its input
closes, so it never outlives its parent.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from wouldbe.errors import StoreError
from wouldbe.runs.databases import sqlite_url
from wouldbe.util.loopback import listening


def main(ui_port: int | None) -> None:
    on_close: list[Callable[[], None]] = [lambda: os._exit(0)]
    threading.Thread(target=_await_close, args=(on_close,), daemon=True).start()
    listener = listening(ui_port or 0)
    hosts = [f"{name}:{listener.getsockname()[1]}" for name in ("127.0.0.1", "localhost")]
    origins = [f"http://{host}" for host in hosts]
    address = origins[0]
    os.environ["PREFECT_UI_API_URL"] = f"{address}/api"
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = ",".join(origins)
    database = Path(os.environ["PREFECT_HOME"], "prefect.db").expanduser()
    if "PREFECT_API_DATABASE_CONNECTION_URL" not in os.environ:
        # Prefect's own default leaves the path unescaped.
        url = sqlite_url(database, driver="sqlite+aiosqlite")
        os.environ.setdefault("PREFECT_SERVER_DATABASE_CONNECTION_URL", url)

    # Prefect reads its settings as it is imported.
    from prefect.server.api.server import create_app

    from wouldbe.flows.database import prepare_database

    try:
        prepare_database()
    except StoreError as refusal:
        print(refusal, flush=True)
        os._exit(1)
    app = _only_from(hosts, origins, create_app(ephemeral=ui_port is None))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))

    on_close[0] = lambda: setattr(server, "should_exit", True)
    print(address, flush=True)
    # The first request builds the routes, in 1.4 s. This has it done while the parent imports.
    with socket.create_connection(listener.getsockname()) as rehearsal:
        rehearsal.sendall(b"GET /api/admin/version HTTP/1.0\r\n\r\n")
        server.run([listener])
    os._exit(0)  # all is saved, and tidying the interpreter would keep the parent waiting a second


def _only_from(hosts: list[str], origins: list[str], app: ASGIApp) -> ASGIApp:
    """Turns away other sites' pages, even one whose name has been pointed at loopback."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            if headers.get("host") not in hosts or headers.get("origin") not in (None, *origins):
                forbidden = PlainTextResponse(f"Open {origins[0]} itself.", status_code=403)
                answer = forbidden if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    return guarded


def _await_close(on_close: list[Callable[[], None]]) -> None:
    os.read(sys.stdin.fileno(), 1)
    on_close[0]()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else None)
