"""Chooses a port on loopback for a server."""

import socket

from wouldbe.errors import ConfigError


def choose_port(requested: int | None, usual: int) -> int:
    for port in [requested] if requested else [usual, 0]:
        try:
            with socket.create_server(("127.0.0.1", port)) as probe:
                return int(probe.getsockname()[1])
        except OSError:
            continue
    raise ConfigError(f"Port {requested} is not free. Choose another with --port.")
