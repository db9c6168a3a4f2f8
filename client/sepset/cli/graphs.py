"""Options of the commands that take a graph."""

from functools import wraps
from typing import Any

import click

from sepset.cli.options import Command, names_option, pairs_option, settings_option, stacked

directed_option = click.option(
    "--directed/--undirected",
    default=None,
    help="Whether edges run from parent to child. Default: what the file says, else undirected.",
)

state_counts_option = settings_option(
    "--state-counts", "NODE=N", "A node's number of states, if not 2.", click.INT
)

triangulation_options = stacked(
    names_option("--order", "Eliminate the nodes in this order."),
    pairs_option("--chords", "An edge to add first."),
)


def optional_graph(command: Command) -> Command:
    """Passes `graph`, which is the last argument or --graph, and `directed`."""

    @click.argument("graph", required=False)
    @click.option("--graph", "named_graph", metavar="GRAPH", help="The same as the argument.")
    @directed_option
    @wraps(command)
    def with_graph(graph: str | None, named_graph: str | None, **arguments: Any) -> Any:
        if graph and named_graph:
            raise click.UsageError("Give the graph once.")
        return command(graph=graph or named_graph, **arguments)

    return with_graph
