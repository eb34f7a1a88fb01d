import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from wouldbe.flows.worker_security import WorkerSecurity


@pytest.mark.parametrize("leaving", [0, 1], ids=["scheduler", "worker"])
def test_a_peer_that_leaves_without_a_close_notice_raises_nothing(leaving):
    security = WorkerSecurity.temporary()
    arguments = security.get_listen_args("scheduler"), security.get_connection_args("worker")

    def shake_hands(given, end, is_server):
        return given["ssl_context"].wrap_socket(end, is_server, suppress_ragged_eofs=False)

    with ThreadPoolExecutor(2) as pool:
        ends = list(pool.map(shake_hands, arguments, socket.socketpair(), (True, False)))
    with ends[leaving] as leaver, ends[1 - leaving] as stayer:
        leaver.shutdown(socket.SHUT_RDWR)
        assert stayer.recv(1) == b""
