"""The gRPC server."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from sepset.errors import UnavailableError
from sepset.v1 import service_pb2, service_pb2_grpc
from sepset_server.authentication import Authentication
from sepset_server.service import Service
from sepset_server.sweeper import Sweeper
from sepset_store.limits import Limits
from sepset_store.store import Store

_SERVICE = service_pb2.DESCRIPTOR.services_by_name["Sepset"].full_name
_OPTIONS = [
    # Or a second server would take the same port without a word.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.keepalive_time_ms", 60_000),
]


@asynccontextmanager
async def front_end(store: Store, limits: Limits, listen: str) -> AsyncIterator[int]:
    """Serves until the block ends. Gives the port."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
    server = grpc.aio.server(interceptors=[Authentication(store.accounts)], options=_OPTIONS)
    service_pb2_grpc.add_SepsetServicer_to_server(Service(store, limits), server)  # type: ignore[arg-type]
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    reflection.enable_server_reflection([_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        port = server.add_insecure_port(listen)
    except RuntimeError:
        raise UnavailableError(
            f"Cannot listen on {listen}. Is the port taken? Choose with --listen."
        ) from None

    await server.start()
    sweeping = asyncio.create_task(_sweep(Sweeper(store), status))
    try:
        yield port
    finally:
        sweeping.cancel()
        await server.stop(grace=0.5)


async def _sweep(sweeper: Sweeper, status: health.aio.HealthServicer) -> None:
    states = health_pb2.HealthCheckResponse
    while True:
        reachable = await asyncio.to_thread(sweeper.sweep)
        for service in ("", _SERVICE):
            await status.set(service, states.SERVING if reachable else states.NOT_SERVING)
        await asyncio.sleep(1)
