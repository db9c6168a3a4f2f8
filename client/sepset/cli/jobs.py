from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from sepset.cli.options import json_option, with_client
from sepset.cli.running import deliver, output_options
from sepset.export.json_values import plain, to_json

if TYPE_CHECKING:
    from sepset import Client, JobStatus


@click.group()
def jobs() -> None:
    """List, follow and cancel jobs on a server."""


@jobs.command("list")
@json_option
@with_client
def list_jobs(lab: "Client", as_json: bool) -> None:
    """List jobs, newest first."""
    if as_json:
        click.echo(to_json({"jobs": lab.jobs()}))
    else:
        _print(lab.jobs())


@jobs.command()
@click.argument("id")
@json_option
@with_client
def show(lab: "Client", id: str, as_json: bool) -> None:
    """Show the state of a job."""
    status = lab.job(id).status()
    if as_json:
        click.echo(to_json(status))
    else:
        _print([status])


@jobs.command()
@click.argument("id")
@with_client
def watch(lab: "Client", id: str) -> None:
    """Stream a job's progress and result, one JSON object a line."""
    for piece in lab.job(id).stream():
        click.echo(to_json({"part": type(piece).__name__, **plain(piece)}))


@jobs.command()
@click.argument("id")
@output_options
@with_client
def result(lab: "Client", id: str, out: str | None, as_json: bool) -> None:
    """Wait for a job and print its result."""
    deliver(lab.job(id), out, as_json)


@jobs.command()
@click.argument("id")
@with_client
def cancel(lab: "Client", id: str) -> None:
    """Stop a job."""
    _print([lab.job(id).cancel()])


def _print(statuses: Iterable["JobStatus"]) -> None:
    from sepset.cli.printing import print_summary
    from sepset.results.result import Listing

    rows: list[tuple[str | int | float, ...]] = [
        (job.id, job.kind, job.state, f"{job.created.astimezone():%Y-%m-%d %H:%M:%S}", job.failure or "")
        for job in statuses
    ]
    print_summary(
        [Listing("Jobs", ("id", "kind", "state", "created", "failure"), rows) if rows else "No jobs."]
    )
