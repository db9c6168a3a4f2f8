from typing import TYPE_CHECKING, Any

import click

from sepset.cli.evidence import evidence_of, evidence_options
from sepset.cli.options import seed_option
from sepset.cli.running import job_command

if TYPE_CHECKING:
    from sepset import Client, Job, Samples


@click.command()
@click.argument("model")
@click.argument("count", metavar="[N]", type=int, required=False)
@click.option("-n", "--n", type=int, help="N, as an option.")
@seed_option("the samples")
@evidence_options
@job_command
def sample(
    lab: "Client",
    model: str,
    count: int | None,
    n: int | None,
    evidence: tuple[str, ...],
    soft: tuple[str, ...],
    **options: Any,
) -> "Job[Samples]":
    """Draw N exact samples from MODEL.

    MODEL is a file, or the id or name of a stored model.
    """
    sizes = [size for size in (count, n) if size is not None]
    if len(sizes) != 1:
        raise click.UsageError("Give the number of samples, N, once.")
    return lab.sample(model, sizes[0], evidence=evidence_of(lab, evidence, soft), **options)
