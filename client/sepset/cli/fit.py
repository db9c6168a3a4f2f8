from typing import TYPE_CHECKING, Any

import click

from sepset.cli.graphs import optional_graph
from sepset.cli.hidden import graph_or_shape, hidden_options, interactions_option
from sepset.cli.options import seed_option, table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, Model


@click.command()
@click.argument("table")
@optional_graph
@click.option(
    "--method",
    default="auto",
    help="auto (the default), likelihood or pseudolikelihood; with hidden variables, spectral or em.",
)
@interactions_option
@click.option("--smoothing", type=float, help="Rows spread evenly over all states. Default: 1.")
@click.option("--bins", type=int, help="Cut continuous columns into quantile bins. Default: 4, if mixed.")
@seed_option("em, and of missing cells in a very wide graph")
@hidden_options
@click.option("--restarts", type=int, help="How many times em starts. Default: 3.")
@table_options
@job_command
def fit(lab: "Client", table: str, graph: str | None, shape: Any, **options: Any) -> "Job[Model]":
    """Learn the parameters of GRAPH from TABLE.

    Without GRAPH, it is estimated first. Keep the model with --out: .sepset holds any model whole, and .bif,
    .xmlbif and .uai are for other programs.
    """
    stored = lab.dataset_id(table)
    return lab.fit(stored, graph_or_shape(lab, graph, shape, stored, options), **options)
