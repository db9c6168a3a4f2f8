"""Follows a job from the terminal."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from sepset.cli.options import Command, json_option, stacked, with_client

if TYPE_CHECKING:
    from sepset.client import Client
    from sepset.job import Job
    from sepset.results.result import Result

output_options = stacked(
    click.option("--out", metavar="FILE", help="Write the result, in the format that the extension names."),
    json_option,
)


def job_command(submit: Callable[..., "Job[Any]"]) -> Command:
    """Makes a command of a function that takes the client and `key`, and submits a job."""

    @output_options
    @click.option("--key", help="With the same key and input, a second run gives the first run's job.")
    @with_client
    @wraps(submit)
    def run(lab: "Client", out: str | None, as_json: bool, **arguments: Any) -> None:
        job = submit(lab, **arguments)
        try:
            deliver(job, out, as_json)
        except KeyboardInterrupt:
            job.cancel()
            raise

    return run


def deliver(job: "Job[Any]", out: str | None, as_json: bool) -> None:
    from sepset.cli.printing import print_summary
    from sepset.export.json_values import to_json

    result = _wait(job)
    if out:
        result.save(out)
    if as_json:
        click.echo(to_json(result.to_dict()))
    elif out:
        click.echo(f"Wrote {out}.", err=True)
    else:
        print_summary(result.summary())


def _wait(job: "Job[Result]") -> "Result":
    if not sys.stderr.isatty():
        return job.result()

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("queued", total=None)

        def show(progress: Any) -> None:
            nonlocal task
            if progress.stage != bar.tasks[0].description:
                bar.remove_task(task)
                task = bar.add_task(progress.stage, total=None)
            bar.update(task, completed=progress.done, total=progress.total or None)

        return job.result(show)
