from typing import TYPE_CHECKING, Any

import click

from sepset.cli.options import name_lists, split_names, table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Gamma, Job


@click.command()
@click.argument("data", metavar="TABLE_OR_MODEL")
@click.argument("graph", required=False)
@click.option("--graph", "graph_option", metavar="GRAPH", help="The same as the second argument.")
@click.option("--statistics", help="cliques (the default), separators, vertices or neighbourhood.")
@click.option("--node", help="The node whose neighbourhood gives the statistics.")
@click.option("--set", "sets", multiple=True, metavar="A,B,...", help="A set of your own. Repeatable.")
@click.option("--estimate", help="From a table: constrained (the default), unconstrained or selection.")
@click.option(
    "--order", multiple=True, metavar="A,B,...", callback=name_lists, help="Eliminate in this order."
)
@click.option("--chords", multiple=True, metavar="A,B", help="An edge to add first. Repeatable.")
@click.option("--test/--no-test", default=None, help="Test the graph. Default: where that is quick.")
@click.option("--seed", type=int, default=0, help="Of the test's permutations.")
@click.option(
    "--sample-size", type=float, help="The table is a covariance or correlation matrix of this many."
)
@table_options
@job_command
def gamma(
    lab: "Client",
    data: str,
    graph: str | None,
    graph_option: str | None,
    statistics: str | None,
    sets: tuple[str, ...],
    chords: tuple[str, ...],
    **options: Any,
) -> "Job[Gamma]":
    """Find Γ, the inverse of the generalized covariance, and test a graph against a table.

    Γ is exact for a model. For a table it is estimated on GRAPH, and without one the graph is estimated too.
    Each is a file, or the id of an uploaded data set.
    """
    if graph and graph_option:
        raise click.UsageError("Give the graph once.")
    if sets and statistics:
        raise click.UsageError("Give --set or --statistics, not both.")
    default = "neighbourhood" if options["node"] else "cliques"
    chosen = list(map(split_names, sets)) or statistics or default
    return lab.gamma(data, graph or graph_option, chosen, chords=map(split_names, chords), **options)
