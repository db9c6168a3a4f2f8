from typing import TYPE_CHECKING, Any

import click

from sepset.cli.options import assignments, name_lists, split_names
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, Triangulation


def _state_counts(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    counts = assignments(context, parameter, tuple(name_lists(context, parameter, values)))
    return {name: click.INT(count, parameter, context) for name, count in counts.items()}


@click.command()
@click.argument("graph")
@click.option("--seconds", type=float, help="Search for this long. Default: a short, reproducible search.")
@click.option(
    "--order", multiple=True, metavar="A,B,...", callback=name_lists, help="Eliminate in this order."
)
@click.option("--chords", multiple=True, metavar="A,B", help="An edge to add first. Repeatable.")
@click.option(
    "--state-counts", multiple=True, metavar="NODE=N", callback=_state_counts, help="If not 2. Repeatable."
)
@click.option("--directed/--undirected", default=None, help="Default: what the file says, else undirected.")
@job_command
def triangulate(lab: "Client", graph: str, chords: tuple[str, ...], **options: Any) -> "Job[Triangulation]":
    """Make GRAPH chordal, and arrange its cliques as a junction forest.

    GRAPH is an edge list, an adjacency matrix, a GraphML, JSON or PACE file, a model, or the id of one that
    was uploaded.
    """
    return lab.triangulate(graph, chords=map(split_names, chords), **options)
