from typing import TYPE_CHECKING, Any

import click

from sepset.cli.graphs import optional_graph, triangulation_options
from sepset.cli.options import sample_size_option, seed_option, split_names, table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Gamma, Job


@click.command()
@click.argument("data", metavar="TABLE_OR_MODEL")
@optional_graph
@click.option("--statistics", help="cliques (the default), separators, vertices or neighbourhood.")
@click.option("--node", help="The node whose neighbourhood gives the statistics.")
@click.option("--set", "sets", multiple=True, metavar="A,B,...", help="A set of your own. Repeatable.")
@click.option("--estimate", help="From a table: constrained (the default), unconstrained or selection.")
@triangulation_options
@click.option("--test/--no-test", default=None, help="Test the graph. Default: where that is quick.")
@seed_option("the test's permutations")
@sample_size_option
@table_options
@job_command
def gamma(
    lab: "Client", data: str, statistics: str | None, sets: tuple[str, ...], **options: Any
) -> "Job[Gamma]":
    """Find the generalized Γ, and test a graph on a table.

    Γ, the inverse of the generalized covariance, is exact for a model. For a table it is estimated on GRAPH,
    and without one the graph is estimated too. Each is a file, or the id or name of a stored one.
    """
    if sets and statistics:
        raise click.UsageError("Give --set or --statistics, not both.")
    default = "neighbourhood" if options["node"] else "cliques"
    return lab.gamma(data, statistics=list(map(split_names, sets)) or statistics or default, **options)
