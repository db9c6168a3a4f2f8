from typing import TYPE_CHECKING, Any

import click

from sepset.cli.evidence import evidence_of, evidence_options
from sepset.cli.options import names_option, table_options
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Inference, Job


@click.command()
@click.argument("model")
@evidence_options
@click.option("--task", default="marginals", help="marginals (the default), joint, probability or map.")
@names_option("--variables", "Ask about only these.")
@click.option("--cases", metavar="TABLE", help="Answer for each row. Empty cells are unobserved.")
@click.option(
    "--approximate", is_flag=True, help="Use loopy belief propagation, for a model that is too wide."
)
@click.option(
    "--raw", is_flag=True, help="Give a spectral model's unrepaired estimates, which can be negative."
)
@table_options
@job_command
def infer(
    lab: "Client", model: str, evidence: tuple[str, ...], soft: tuple[str, ...], **options: Any
) -> "Job[Inference]":
    """Ask MODEL for probabilities, or the likeliest states.

    MODEL is a file, or the id or name of a stored model. --out also takes UAI's .PR, .MAR and .MAP.
    """
    return lab.infer(model, evidence_of(lab, evidence, soft), **options)
