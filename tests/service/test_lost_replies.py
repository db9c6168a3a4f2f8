"""A call takes effect, its reply is lost, and the client tries again."""

import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread

import pytest

import sepset
from tests.serving import wait_until


class Relay:
    """Stands between a client and a server on loopback."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.swallowing, self.ends = Event(), []
        Thread(target=self._accept, args=(port,), daemon=True).start()

    def lose_reply(self, call, took_effect):
        self.swallowing.set()
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(call)
            wait_until(took_effect)
            self.cut()
        return outcome.result()

    def cut(self):
        ends, self.ends = self.ends, []
        for end in ends:
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)
        self.swallowing.clear()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.ends += near, far
                Thread(target=self._pass, args=(near, far, Event()), daemon=True).start()
                Thread(target=self._pass, args=(far, near, self.swallowing), daemon=True).start()

    def _pass(self, source, sink, swallowing):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not swallowing.is_set():
                    sink.sendall(data)


@pytest.fixture
def relay(server):
    relay = Relay(server.port)
    with relay.listener:
        yield relay
        relay.listener.shutdown(socket.SHUT_RDWR)
    relay.cut()


def test_a_deletion_that_took_effect_succeeds(relay, new_user):
    direct = new_user()
    with sepset.connect(relay.address, direct.token) as lab:
        table = lab.upload({"a": [0, 1]})
        relay.lose_reply(lambda: lab.delete(table), lambda: not list(direct.datasets()))
        with pytest.raises(sepset.NotFoundError):
            lab.delete(table)


def test_a_lost_token_is_explained_and_a_removal_succeeds(server, relay):
    name = f"user-{secrets.token_hex(4)}"
    with server.connect() as direct, sepset.connect(relay.address, server.token) as lab:

        def exists():
            return name in {user.name for user in direct.users.list()}

        lab.status()
        with pytest.raises(sepset.ConflictError, match=r"issued and lost.*users rotate"):
            relay.lose_reply(lambda: lab.users.add(name), exists)
        with pytest.raises(sepset.ConflictError, match=rf"already a user '{name}'\.$"):
            lab.users.add(name)
        relay.lose_reply(lambda: lab.users.remove(name), lambda: not exists())
