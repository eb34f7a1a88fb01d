"""Prefect's server as a child process: `python -m wouldbe.flows.server_process [UI_PORT]`.

It prints its address when ready and stops when its input closes, so it never outlives its parent.
"""

import asyncio
import gc
import os
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from wouldbe.runs.databases import creating_database, sqlite_url


def main(ui_port: int | None) -> None:
    on_close: list[Callable[[], None]] = [lambda: os._exit(0)]
    threading.Thread(target=_await_close, args=(on_close,), daemon=True).start()
    listener = socket.create_server(("127.0.0.1", ui_port or 0))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ["PREFECT_UI_API_URL"] = f"{address}/api"
    # By default any web page open in a browser may call the API, and so start a deployment.
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", address)
    database = Path(os.environ["PREFECT_HOME"], "prefect.db").expanduser()
    if "PREFECT_API_DATABASE_CONNECTION_URL" not in os.environ:
        # Prefect's own default leaves the path unescaped.
        url = sqlite_url(database, driver="sqlite+aiosqlite")
        os.environ.setdefault("PREFECT_SERVER_DATABASE_CONNECTION_URL", url)

    gc.disable()  # start-up makes little garbage, and many objects to search for it
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface

    with creating_database(database):
        asyncio.run(provide_database_interface().create_db())
    app = create_app(ephemeral=ui_port is None, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))
    gc.freeze()
    gc.enable()

    on_close[0] = lambda: setattr(server, "should_exit", True)
    print(address, flush=True)
    # Routes are built on first use. This request has that done while the parent still imports.
    with socket.create_connection(listener.getsockname()) as rehearsal:
        rehearsal.sendall(b"GET /api/admin/version HTTP/1.0\r\n\r\n")
        server.run([listener])
    os._exit(0)  # all is saved, and the parent need not wait for the interpreter to tidy up


def _await_close(on_close: list[Callable[[], None]]) -> None:
    os.read(sys.stdin.fileno(), 1)
    on_close[0]()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else None)
