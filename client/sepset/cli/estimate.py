from typing import TYPE_CHECKING, Any

import click

from sepset.cli.options import pairs_option, sample_size_option, seed_option, table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Estimate, Job


def _number_or_path(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    try:
        return value and float(value)
    except ValueError:
        return value


@click.command()
@click.argument("table")
@click.option("--method", default="auto", help="auto (the default), glasso, nodewise, tree or latent.")
@click.option("--strictness", type=float, help="auto: above 1, fewer false edges and more missed ones.")
@pairs_option("--required", "An edge to keep.")
@pairs_option("--forbidden", "An edge to rule out.")
@click.option(
    "--bootstrap", type=click.IntRange(0), default=0, metavar="N", help="Measure stability on N resamples."
)
@seed_option("the resamples")
@sample_size_option
@click.option("--penalty", callback=_number_or_path, help="Of a lasso: a number, or a file with a matrix.")
@click.option("--ebic-gamma", type=float, help="glasso, nodewise: for choosing the penalty.")
@click.option("--corruption", type=float, help="glasso, nodewise: the known share of corrupted cells.")
@click.option("--max-degree", type=int, help="nodewise: the most neighbours whose products are tried.")
@click.option("--rank-penalty", type=float, help="latent: the penalty on hidden factors.")
@table_options
@job_command
def estimate(lab: "Client", table: str, **options: Any) -> "Job[Estimate]":
    """Learn which columns of TABLE interact directly.

    TABLE is a file, or the id or name of a stored one.
    """
    return lab.estimate(table, **options)
