import os
import socket

import pytest

from labslurm.agent.stop_accepting import stop_accepting


def test_a_new_connection_gets_no_answer_and_an_open_one_goes_on():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as early:
        child = os.fork()
        if not child:
            os.closerange(3, server.fileno())
            os.closerange(server.fileno() + 1, 1024)
            os._exit(stop_accepting(os.getpid()))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
        with pytest.raises(TimeoutError):
            socket.create_connection(server.getsockname(), timeout=0.2)
        early.sendall(b"hello")
        with server.accept()[0] as accepted:
            assert accepted.recv(5) == b"hello"
