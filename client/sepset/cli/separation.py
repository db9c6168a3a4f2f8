from typing import TYPE_CHECKING, Any

import click

from sepset.cli.graphs import directed_option
from sepset.cli.options import split_names
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, Separation


@click.command()
@click.argument("graph")
@click.argument("a")
@click.argument("b", required=False)
@click.option("--given", multiple=True, metavar="C,D,...", help="What is known. Default: find a separator.")
@directed_option
@job_command
def separation(
    lab: "Client", graph: str, a: str, b: str | None, given: tuple[str, ...], **options: Any
) -> "Job[Separation]":
    """Say whether GRAPH makes A independent of B. Without B, give A's Markov blanket.

    GRAPH is a graph file, a model, or the id or name of a stored one. A and B are nodes, or several
    between commas. A directed graph is read by d-separation.
    """
    known = [name for names in given for name in split_names(names)] if given else None
    return lab.separation(graph, split_names(a), None if b is None else split_names(b), known, **options)
