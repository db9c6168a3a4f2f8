from typing import TYPE_CHECKING, Any

import click

from sepset.cli.options import table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Description, Job


@click.command()
@click.argument("table")
@table_options
@job_command
def describe(lab: "Client", table: str, **options: Any) -> "Job[Description]":
    """Show how each column of TABLE is read."""
    return lab.describe(table, **options)
