from typing import TYPE_CHECKING, Any

import click

from sepset.cli.hidden import graph_or_shape, hidden_options, numbers_by_node
from sepset.cli.options import table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, RankCheck


@click.command()
@click.argument("graph", required=False)
@hidden_options
@click.option("--table", metavar="TABLE", help="Also measure the rank that these data show.")
@click.option(
    "--state-counts",
    multiple=True,
    metavar="NODE=N",
    callback=numbers_by_node,
    help="Of observed nodes, without a table, if not 2. Repeatable.",
)
@click.option("--directed/--undirected", default=None, help="Whether edges run from parent to child.")
@click.option("--interactions", default="terms", help="What has a table: terms (the default) or cliques.")
@click.option("--bins", type=int, help="Cut continuous columns into quantile bins. Default: 4.")
@table_options
@job_command
def rank(lab: "Client", graph: str | None, shape: Any, table: str | None, **options: Any) -> "Job[RankCheck]":
    """Check what can be learnt of a GRAPH with hidden variables.

    For each separator: the rank needed, the rank the graph allows and, with --table, the rank the data show.
    """
    if graph is None and shape is None:
        raise click.UsageError("Give GRAPH or --shape.")
    stored = table and lab.dataset_id(table)
    return lab.rank(graph_or_shape(lab, graph, shape, stored, options), table=stored, **options)
