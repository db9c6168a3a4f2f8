import secrets

import grpc
import pytest

from sepset.v1.service_pb2_grpc import SepsetStub


@pytest.fixture
def new_user(server):
    """Makes users of the shared server, each a client with its `name` and `token`."""
    clients = []

    def add():
        name = f"user-{secrets.token_hex(4)}"
        with server.connect() as admin:
            token = admin.users.add(name)
        clients.append(client := server.connect(token))
        client.name, client.token = name, token
        return client

    yield add
    for client in clients:
        client.close()


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return SepsetStub(channel)
