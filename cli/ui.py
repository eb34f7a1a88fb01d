"""`wouldbe ui`: MLflow's UI on the home's runs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import BinaryIO

from wouldbe.cli.ports import choose_port
from wouldbe.cli.terminal import Exit, Terminal
from wouldbe.config import load_config
from wouldbe.errors import ConfigError
from wouldbe.runs.home import find_home
from wouldbe.runs.runs import read_records
from wouldbe.tracking.store import UI_PORT, run_link, server_address, tracking_uri
from wouldbe.util.progress import logger


def ui(terminal: Terminal, path: str | None, port: int | None) -> Exit:
    home, name = _runs_to_show(path)
    from wouldbe.tracking.delivery import deliver_unfinished

    deliver_unfinished(home)
    if address := server_address(home):
        terminal.show(_link(address, home, name))
        return Exit.OK
    port = choose_port(port, UI_PORT)
    logger.info("Starting MLflow's UI")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = home / "mlflow-ui.log"
    with log.open("wb") as output, _start(home, port, output) as server:
        try:
            if _comes_up(server, port):
                terminal.show(_link(f"http://127.0.0.1:{port}", home, name))
                logger.info("Press Ctrl-C to stop.")
                server.wait()
            raise OSError(f"MLflow's UI has stopped. See {log}.")
        except KeyboardInterrupt:
            return Exit.OK
        finally:
            server.terminate()


def _runs_to_show(path: str | None) -> tuple[Path, str | None]:
    if path:
        config = load_config(path)
        homes, name = [find_home(config.folder)], config.name
    else:
        homes, name = [find_home(Path()), find_home(Path("wouldbe-demo"))], None
    for home in homes:
        if read_records(home, name):
            return home, name
    raise ConfigError(f"No runs in {homes[0]}. Run a config first, and give its path here.")


def _link(address: str, home: Path, name: str | None) -> str:
    delivered = [record for record in read_records(home, name) if record.delivered]
    return run_link(address, delivered[-1]) if delivered else address


def _start(home: Path, port: int, output: BinaryIO) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [
            *(sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"),
            *("--host", "127.0.0.1", "--port", str(port), "--uvicorn-opts", "--log-level error"),
            *("--artifacts-destination", str(home / "mlartifacts")),
        ],
        # Not an argument, since any user of the machine can read those and it may hold a password.
        env=os.environ | {"MLFLOW_BACKEND_STORE_URI": tracking_uri(home)},
        stdout=output,
        stderr=output,
    )


def _comes_up(server: "subprocess.Popen[bytes]", port: int) -> bool:
    while server.poll() is None:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
            return True
        time.sleep(0.2)
    return False
