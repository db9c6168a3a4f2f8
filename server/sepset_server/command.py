"""`sepset serve`."""

from pathlib import Path

import click

from sepset_store.options import data_option, start_logging


@click.command()
@data_option
@click.option("--listen", default="127.0.0.1:7411", show_default=True, metavar="HOST:PORT")
@click.option("--redis", "redis_url", envvar="SEPSET_REDIS", metavar="URL", help="Default: a private one.")
@click.option(
    "--workers", type=click.IntRange(0), help="How many jobs run here at once. Default: one per core."
)
def serve(data: Path, listen: str, redis_url: str | None, workers: int | None) -> None:
    """Run a server: the gRPC front end, Redis and workers."""
    from sepset_server.launcher import launch

    start_logging()
    launch(data, listen, redis_url, workers)
