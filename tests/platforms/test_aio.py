import asyncio
import threading
from collections.abc import Iterator

import pytest

import sepset
from sepset.aio import Awaited


@pytest.fixture(params=["embedded", "remote"])
def address(request):
    if request.param == "embedded":
        return ["embedded"]
    server = request.getfixturevalue("server")
    return [server.address, server.token]


def test_jobs_run_side_by_side_and_stream(address, chain, chain_edges):
    async def main():
        async with sepset.aio.connect(*address) as lab:
            table = await lab.upload(chain)
            jobs = await asyncio.gather(lab.estimate(table), lab.describe(table))
            estimate, description = await asyncio.gather(*(job.result() for job in jobs))
            assert estimate.to_arrow().to_pylist() == chain_edges
            assert description.rows == 600
            assert [
                part async for part in jobs[0].stream() if isinstance(part, sepset.Edge)
            ] == estimate.edges
            assert jobs[0].id in [status.id async for status in lab.jobs()]

            await lab.delete(jobs[1])
            with pytest.raises(sepset.NotFoundError):
                await lab.job(jobs[1].id)

    asyncio.run(main())


def test_progress_is_reported_on_the_loop(chain):
    async def main():
        lab, threads = await sepset.aio.connect("embedded"), set()
        job = await lab.estimate(chain, bootstrap=5)
        await job.result(on_progress=lambda progress: threads.add(threading.current_thread()))
        await lab.close()
        return threads

    assert asyncio.run(main()) == {threading.current_thread()}


def test_waiting_can_time_out_and_many_waits_do_not_hold_up_a_cancel(chain):
    async def main():
        async with sepset.aio.connect("embedded") as lab:
            job = await lab.estimate(chain, bootstrap=100_000)
            waits = [asyncio.create_task(job.result()) for _ in range(50)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(job.result(), 0.05)
            await job.cancel()
            return await asyncio.gather(*waits, return_exceptions=True)

    assert {type(outcome) for outcome in asyncio.run(main())} == {sepset.JobCancelledError}


def test_a_stream_that_is_left_stops_being_read():
    closed = threading.Event()

    class Endless:
        def stream(self) -> Iterator[int]:
            try:
                yield from iter(int, 1)
            finally:
                closed.set()

    async def main():
        async for _ in Awaited(Endless()).stream():
            break

    asyncio.run(main())
    assert closed.wait(60)


def test_users_are_awaited_too(server):
    async def main():
        async with sepset.aio.connect(server.address, server.token) as lab:
            return (await lab.status()).user, [user.name for user in await lab.users.list()]

    caller, users = asyncio.run(main())
    assert caller in users
