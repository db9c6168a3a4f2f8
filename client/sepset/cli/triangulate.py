from typing import TYPE_CHECKING, Any

import click

from sepset.cli.graphs import directed_option, state_counts_option, triangulation_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, Triangulation


@click.command()
@click.argument("graph")
@click.option("--seconds", type=float, help="Search for this long. Default: a short, reproducible search.")
@triangulation_options
@state_counts_option
@directed_option
@job_command
def triangulate(lab: "Client", graph: str, **options: Any) -> "Job[Triangulation]":
    """Make GRAPH chordal, and find its junction forest.

    GRAPH is an edge list, an adjacency matrix, a GraphML, JSON or PACE file, a model, or the id or name of a
    stored one.
    """
    return lab.triangulate(graph, **options)
