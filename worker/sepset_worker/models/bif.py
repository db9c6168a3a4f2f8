"""BIF, the Bayesian interchange format (Cozman, version 0.15)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_engine.factor_model import FactorModel
from sepset_worker.models.network import Network, unknown_name, wrong_count
from sepset_worker.models.text import LineError, Scanner, not_a_value, parse_values

_QUOTED = r'"[^"\n]*+"'
_COMMENTS = re.compile(rf"{_QUOTED}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_NAME = rf'((?:[^{{}};"\n]++|{_QUOTED})*+)'
_IN_PARENTHESES = rf'\(((?:[^(){{}};"]++|{_QUOTED})*+)\)'
_NETWORK = re.compile(rf"network\b{_NAME}\s*+\{{")
_VARIABLE = re.compile(rf"variable\b{_NAME}\s*+\{{")
_TYPE = re.compile(
    rf'type\s++discrete\s*+\[\s*+(\d{{1,18}})\s*+\]\s*+\{{((?:[^{{}};"]++|{_QUOTED})*+)\}}\s*+;?'
)
_PROBABILITY = re.compile(rf"probability\s*+{_IN_PARENTHESES}\s*+\{{")
_ROW = re.compile(rf"{_IN_PARENTHESES}([^;{{}}()]*+);")
_LIST = re.compile(r"(table|default)\b([^;{}()]*+);")
# Some writers leave out the semicolon. A brace that the property did not open ends the block.
_PROPERTY = re.compile(r'property\b(?:[^;"\n{}]++|"[^"]*+"|\{[^{}\n]*+\})*+;?')
_CLOSE = re.compile(r"\}\s*+;?")
_WORDS = re.compile(rf'{_QUOTED}|[^\s,|"]+')
# Quoting would get these past our reader, but not past those of other programs.
_UNWRITABLE = re.compile(r'[,;(){}|"\\\x00-\x1f\x7f]|//|/\*|[^\S ]|^ | $|^$')


@dataclass
class _Block:
    """A probability block. `rows` holds each row's line, labels and numbers."""

    line: int
    scope: str
    rows: list[tuple[int, str, str]] = field(default_factory=list)
    lists: dict[str, tuple[int, str]] = field(default_factory=dict)


def read_bif(text: str, control: Control) -> FactorModel:
    scanner, network, blocks = Scanner(text, _COMMENTS), Network(control), []
    while not scanner.ended:
        line = scanner.line
        control.checkpoint("reading the model", 0, 0)
        if match := scanner.take(_VARIABLE):
            network.declare(line, _unquote(match[1]), _scan_states(scanner))
        elif match := scanner.take(_PROBABILITY):
            blocks.append(_scan_block(scanner, _Block(line, match[1])))
        else:
            scanner.expect(_NETWORK, "'variable NAME {' or 'probability ( ... ) {'")
            while not scanner.take(_CLOSE):
                scanner.expect(_PROPERTY, "a property or '}'")
    for block in blocks:
        _define(network, block)
    return network.finish(scanner.line)


def _scan_states(scanner: Scanner) -> list[str]:
    while scanner.take(_PROPERTY):
        pass
    line = scanner.line
    count, listed = scanner.expect(_TYPE, "'type discrete [ N ] { STATES };'").groups()
    states = _names(listed, single=int(count) == 1)
    if len(states) != int(count):
        raise LineError(line, f"{count} states are declared, but {len(states)} are listed.")
    while not scanner.take(_CLOSE):
        scanner.expect(_PROPERTY, "a property or '}'")
    return states


def _scan_block(scanner: Scanner, block: _Block) -> _Block:
    while True:
        line = scanner.line
        if match := scanner.take(_ROW):
            block.rows.append((line, match[1], match[2]))
        elif match := scanner.take(_LIST):
            if match[1] in block.lists:
                raise LineError(line, f"The block has a second {match[1]!r}.")
            block.lists[match[1]] = line, match[2].replace(",", " ")
        elif scanner.take(_CLOSE):
            return block
        else:
            scanner.expect(_PROPERTY, "a row, 'table' or 'default' that ends with ';', or '}'")


def _define(network: Network, block: _Block) -> None:
    sides = [block.scope] if '"' in block.scope else block.scope.split("|", 1)
    scope = [name for side in sides for name in _names(side, single=side.strip() in network.states)]
    if not scope or (len(sides) == 2 and len(_names(sides[0], sides[0].strip() in network.states)) != 1):
        raise LineError(block.line, "Expected one variable, and then its parents after a '|'.")
    child, *parents = scope
    rows, width = network.shape(block.line, child, parents)
    table, lines = np.empty((rows, width)), np.zeros(rows, np.int64)
    for keyword, size in (("default", width), ("table", rows * width)):
        if keyword in block.lists:
            line, text = block.lists[keyword]
            # The child varies slowest.
            table[:], lines[:] = network.values(line, child, text, size).reshape(width, -1).T, line
    if block.rows:
        places = _row_places(network, block, parents)
        table[places] = _row_values(block, child, width)
        lines[places] = [line for line, _, _ in block.rows]
    if not lines.all():
        raise LineError(
            block.line, f"There is no row for {network.describe_row(child, int(lines.argmin()))}."
        )
    network.define(child, table, lambda row: int(lines[row]))


def _row_places(network: Network, block: _Block, parents: list[str]) -> list[int]:
    indices = [{state: index for index, state in enumerate(network.states[parent])} for parent in parents]
    places: dict[int, int] = {}
    for line, listed, _ in block.rows:
        labels, place = _names(listed, single=len(parents) == 1), 0
        if len(labels) != len(parents):
            raise LineError(line, f"Expected a state for each of {len(parents)} parents, not {len(labels)}.")
        for parent, index, label in zip(parents, indices, labels, strict=True):
            if label not in index:
                raise unknown_name(line, label, list(index), f"state of {parent!r}")
            place = place * len(index) + index[label]
        if place in places:
            raise LineError(line, f"This row was already given on line {places[place]}.")
        places[place] = line
    return list(places)


def _row_values(block: _Block, child: str, width: int) -> np.ndarray:
    words: list[str] = []
    for line, _, text in block.rows:
        row = text.replace(",", " ").split()
        if len(row) != width:
            raise wrong_count(line, child, width, len(row))
        words += row
    values, wrong = parse_values(words)
    if wrong is not None:
        raise not_a_value(block.rows[wrong // width][0], words[wrong])
    return values.reshape(-1, width)


def _names(listed: str, single: bool) -> list[str]:
    """Names are quoted, or else commas part them, or else spaces do."""
    if '"' in listed:
        return [_unquote(word) for word in _WORDS.findall(listed)]
    if "," in listed or single:
        return [name for word in listed.split(",") if (name := word.strip())]
    return listed.split()


def _unquote(name: str) -> str:
    return name.strip().removeprefix('"').removesuffix('"')


def write_bif(model: FactorModel) -> Iterator[str]:
    states = [
        [_spelled(state, name) for state in own]
        for name, own in zip(model.variables, model.states, strict=True)
    ]
    yield "network model {\n}\n"
    for name, own in zip(model.variables, states, strict=True):
        yield f"variable {_spelled(name)} {{\n  type discrete [ {len(own)} ] {{ {', '.join(own)} }};\n}}\n"
    for factor, scope in enumerate(model.scopes):
        *parents, child = scope.tolist()
        given = f" | {', '.join(model.variables[parent] for parent in parents)}" if parents else ""
        yield f"probability ( {model.variables[child]}{given} ) {{\n"
        rows = model.table(factor).reshape(-1, len(states[child]))
        labels = map(", ".join, product(*(states[parent] for parent in parents)))
        for label, row in zip(labels, rows, strict=True):
            numbers = repr(row.tolist())[1:-1]
            yield f"  ({label}) {numbers};\n" if parents else f"  table {numbers};\n"
        yield "}\n"


def _spelled(name: str, variable: str | None = None) -> str:
    """The name of a variable or, if `variable` is given, of one of its states."""
    if _UNWRITABLE.search(name) or (variable is None and " " in name):
        what = f"the variable {name!r}" if variable is None else f"the state {name!r} of {variable!r}"
        raise InvalidInputError(f"BIF cannot hold the name of {what}. Save as .xmlbif or .sepset instead.")
    return name
