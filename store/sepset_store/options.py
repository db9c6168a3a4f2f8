"""What the commands that open the store share."""

import logging
from pathlib import Path

import click

data_option = click.option(
    "--data",
    envvar="SEPSET_DATA",
    default="sepset-data",
    show_default=True,
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="The folder that holds the server's data.",
)


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for package in ("sepset_server", "sepset_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
