from typing import TYPE_CHECKING, Any

import click

from sepset.cli.options import split_names, table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Estimate, Job


def _pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[list[str]]:
    return [split_names(value) for value in values]


def _number_or_path(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    try:
        return value and float(value)
    except ValueError:
        return value


@click.command()
@click.argument("table")
@click.option("--method", default="auto", help="auto (the default), glasso, nodewise, tree or latent.")
@click.option("--strictness", type=float, help="auto: above 1, fewer false edges and more missed ones.")
@click.option("--required", multiple=True, metavar="A,B", callback=_pairs, help="An edge to keep.")
@click.option("--forbidden", multiple=True, metavar="A,B", callback=_pairs, help="An edge to rule out.")
@click.option("--bootstrap", type=int, default=0, metavar="B", help="Measure stability on B resamples.")
@click.option("--seed", type=int, default=0, help="Of the resamples.")
@click.option("--sample-size", type=float, help="TABLE is a covariance or correlation matrix of this many.")
@click.option("--penalty", callback=_number_or_path, help="Of a lasso: a number, or a file with a matrix.")
@click.option("--ebic-gamma", type=float, help="glasso, nodewise: for choosing the penalty.")
@click.option("--corruption", type=float, help="glasso, nodewise: the known share of corrupted cells.")
@click.option("--max-degree", type=int, help="nodewise: the most neighbours whose products are tried.")
@click.option("--rank-penalty", type=float, help="latent: the penalty on hidden factors.")
@table_options
@job_command
def estimate(lab: "Client", table: str, **options: Any) -> "Job[Estimate]":
    """Learn which columns of TABLE interact directly.

    TABLE is a file, or the id of an uploaded data set.
    """
    return lab.estimate(table, **options)
