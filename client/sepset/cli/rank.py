from typing import TYPE_CHECKING, Any

import click

from sepset.cli.graphs import optional_graph, state_counts_option
from sepset.cli.hidden import graph_or_shape, hidden_options, interactions_option
from sepset.cli.options import table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, RankCheck


@click.command()
@optional_graph
@hidden_options
@click.option("--table", metavar="TABLE", help="Also measure the rank that these data show.")
@state_counts_option
@interactions_option
@click.option("--bins", type=int, help="Cut continuous columns into quantile bins. Default: 4.")
@table_options
@job_command
def rank(lab: "Client", graph: str | None, shape: Any, table: str | None, **options: Any) -> "Job[RankCheck]":
    """Check what can be learnt of GRAPH's hidden variables.

    For each separator: the rank needed, the rank the graph allows and, with --table, the rank the data show.
    """
    if graph is None and shape is None:
        raise click.UsageError("Give GRAPH or --shape.")
    stored = table and lab.dataset_id(table)
    return lab.rank(graph_or_shape(lab, graph, shape, stored, options), table=stored, **options)
