"""How a table is named in a request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict

from sepset.errors import InvalidInputError
from sepset.session import Session
from sepset.v1.tables_pb2 import ColumnType, TableRef

COLUMN_TYPES = ("binary", "categorical", "ordinal", "continuous")


class TableOptions(TypedDict, total=False):
    """How to read a table. Whatever is left out is worked out from the file."""

    types: Mapping[str, str]
    states: Mapping[str, Sequence[str]]
    columns: Sequence[str]
    exclude: Sequence[str]
    weights: str
    encoding: str
    delimiter: str
    decimal: str
    sheet: str
    header: bool
    missing: Sequence[str]


def table_ref(session: Session, table: Any, options: TableOptions) -> TableRef:
    if unknown := options.keys() - TableOptions.__annotations__.keys():
        raise InvalidInputError(f"There is no option {min(unknown)!r}.")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    with checking_options():
        types = given.pop("types", {})
        states = given.pop("states", {})
        ref = TableRef(
            types={str(name): enum_value(ColumnType, kind, COLUMN_TYPES) for name, kind in types.items()},
            states={str(name): TableRef.States(names=names_of(order)) for name, order in states.items()},
            **{
                name: names_of(given.pop(name)) for name in ("columns", "exclude", "missing") if name in given
            },
            **given,
        )
    ref.dataset_id = session.dataset_id(table)
    return ref


def names_of(names: Any) -> Any:
    """One name or several, as a list of strings."""
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


def enum_value(enum: Any, choice: str, choices: Sequence[str]) -> Any:
    """The value of a protobuf enum whose name ends in the user's choice."""
    if str(choice).lower() not in choices:
        what = re.sub("(?<=.)(?=[A-Z])", " ", enum.DESCRIPTOR.name).lower()
        raise InvalidInputError(f"The {what} {choice!r} is not one of: {', '.join(choices)}.")
    return next(number for name, number in enum.items() if name.endswith(f"_{choice.upper()}"))


@contextmanager
def checking_options() -> Iterator[None]:
    """Around the building of a spec, where protobuf refuses a value of the wrong type or range."""
    try:
        yield
    except (TypeError, ValueError, AttributeError) as error:
        raise InvalidInputError(f"An option has a value that cannot be used: {error}") from None
