"""TLS between the processes of a Dask cluster on this machine."""

import ssl
from collections.abc import Callable
from typing import Any

from distributed import Security


class WorkerSecurity(Security):
    """Takes the end of a connection as its close, since Dask sends no TLS close notice.

    Otherwise OpenSSL answers with an alert, which meets a broken pipe. Python leaves that error
    queued, and raises it on other connections of the thread, so healthy workers are dropped.
    Dask's messages carry their length, so one that is cut short is still noticed.
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _allowing_eof(super().get_connection_args, role)

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _allowing_eof(super().get_listen_args, role)


def _allowing_eof(arguments_for: Callable[[str], dict[str, Any]], role: str) -> dict[str, Any]:
    arguments = arguments_for(role)
    arguments["ssl_context"].options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # OpenSSL 3
    return arguments
