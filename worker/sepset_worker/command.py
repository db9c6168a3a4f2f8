"""`sepset worker`."""

from pathlib import Path

import click

from sepset_store.options import data_option, start_logging


@click.command()
@data_option
@click.option(
    "--redis", "redis_url", envvar="SEPSET_REDIS", required=True, metavar="URL", help="The server's Redis."
)
@click.option("--workers", type=click.IntRange(1), help="How many jobs run at once. Default: one per core.")
def worker(data: Path, redis_url: str, workers: int | None) -> None:
    """Run jobs for a server, on any host that sees its blobs."""
    from sepset_store.limits import Limits
    from sepset_store.store import Store
    from sepset_worker.celery_worker import run_worker
    from sepset_worker.threads import available_threads

    start_logging()
    threads = available_threads()
    run_worker(Store(data, redis_url), Limits(), workers or threads, threads)
