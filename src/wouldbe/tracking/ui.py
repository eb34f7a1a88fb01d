"""MLflow's UI, served from this process, so that it cannot outlive its command."""

import os
import socket
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from wouldbe.tracking.embedded import ARTIFACTS
from wouldbe.tracking.store import connect, tracking_uri

LOOPBACK_NAMES = ("127.0.0.1", "localhost")


def ui_app(home: Path) -> ASGIApp:
    """Sets up what `mlflow server` sets up for its workers."""
    connect(home)
    from mlflow.server import constants, handlers
    from mlflow.server.fastapi_app import create_fastapi_app

    uri, proxied = tracking_uri(home), "mlflow-artifacts:/"
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: uri,
            constants.REGISTRY_STORE_URI_ENV_VAR: uri,
            constants.ARTIFACT_ROOT_ENV_VAR: proxied,
            constants.SERVE_ARTIFACTS_ENV_VAR: "true",
            constants.ARTIFACTS_DESTINATION_ENV_VAR: str(home / ARTIFACTS),
        }
    )
    handlers.initialize_backend_stores(uri, uri, proxied)
    return same_origin_only(create_fastapi_app())


def serve(app: ASGIApp, listener: socket.socket) -> None:
    settings = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3)
    uvicorn.Server(settings).run([listener])


def same_origin_only(app: ASGIApp) -> ASGIApp:
    """MLflow's own guard admits pages from any local port, and any private address as the host."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await app(scope, receive, send)
        else:
            refusal = PlainTextResponse("Only this server's own pages may call it.", 403)
            await refusal(scope, receive, send)

    return guarded


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")  # of any port, since a tunnel may forward another
    own = f"http://{host}"
    return host.partition(":")[0] in LOOPBACK_NAMES and headers.get("origin", own) == own
