"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import click

Command = Callable[..., Any]


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def with_client(command: Command) -> Command:
    """Adds --server and --token, and passes the open client as the first argument."""

    @click.option(
        "--server", metavar="HOST:PORT", help="Or 'embedded'. Default: SEPSET_SERVER, or the login."
    )
    @click.option("--token", help="Default: SEPSET_TOKEN, or the login.")
    @wraps(command)
    def connected(server: str | None, token: str | None, **arguments: Any) -> Any:
        from sepset.connection import connect

        with connect(server, token) as lab:
            return command(lab, **arguments)

    return connected


def assignments(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    """The callback of a repeatable NAME=VALUE option."""
    if malformed := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{malformed[0]!r} should look like {parameter.metavar}.")
    return dict(value.split("=", 1) for value in values)


def split_names(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotes, as in a CSV file."""
    import csv

    return next(csv.reader([text], skipinitialspace=True), [])


def name_lists(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """The callback of a repeatable A,B,... option."""
    return [name for value in values for name in split_names(value)]


def _state_orders(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    return {name: split_names(order) for name, order in assignments(context, parameter, values).items()}


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

table_options = stacked(
    click.option(
        "--types",
        multiple=True,
        metavar="COLUMN=TYPE",
        callback=assignments,
        help="binary, categorical, ordinal or continuous. Repeatable.",
    ),
    click.option(
        "--states",
        multiple=True,
        metavar="COLUMN=A,B,...",
        callback=_state_orders,
        help="A column's states in order, the reference first. Repeatable.",
    ),
    click.option("--columns", multiple=True, metavar="A,B,...", callback=name_lists, help="Use only these."),
    click.option("--exclude", multiple=True, metavar="A,B,...", callback=name_lists, help="Leave these out."),
    click.option("--weights", metavar="COLUMN", help="The column of row weights or counts."),
    click.option("--missing", multiple=True, metavar="TEXT", help="Another spelling of a missing cell."),
    click.option("--delimiter", help="What separates cells."),
    click.option("--decimal", help="The decimal mark."),
    click.option("--encoding", help="If not UTF-8, UTF-16 or Windows-1252."),
    click.option("--sheet", help="Of a workbook."),
    click.option("--header/--no-header", default=None, help="Whether the table starts with column names."),
)
