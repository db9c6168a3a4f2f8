"""A graph as a table with an edge in each row, or a node alone."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain

from sepset_engine.errors import InvalidInputError
from sepset_worker.graphs.building import Sketch
from sepset_worker.tables.layout import SAMPLE_ROWS, Row
from sepset_worker.tables.spelling import MISSING_CELLS, any_number, listed, tidy

_STEMS = ("node", "vertex", "variable", "var", "column", "name", "id", "item", "gene", "protein", "feature")
_DIRECTED_HEADERS = (("parent", "child"), ("cause", "effect"), ("parent", "node"))
_HEADERS = (
    *_DIRECTED_HEADERS,
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination")),
    *(
        (f"{start}{stem}", f"{end}{stem}")
        for stem in _STEMS
        for start, end in (("from", "to"), ("source", "target"))
    ),
    *((f"{stem}{one}", f"{stem}{other}") for stem in _STEMS for one, other in ("12", "ab")),
    ("fromnodeid", "tonodeid"),
)
# Headers that are also common as edges, and the name that would follow if they were nodes.
_SHORT_HEADERS = {
    ("a", "b"): "c",
    ("x", "y"): "z",
    ("u", "v"): "w",
    ("i", "j"): "k",
    ("V1", "V2"): "V3",
    ("X1", "X2"): "X3",
}
_WEIGHT = re.compile(r".*weight|w|value|score|strength|p?cor(r(elation)?)?|count|freq(uency)?|n|[vx]3")
# The apostrophe that keeps a spreadsheet from running a name as a formula.
_DEFUSED = re.compile(r"(^|[;\t\r\n])'(?=[\s\"]*[=+\-@])")
_MODEL_ENTRIES = ("factor", "assignment", "value")
_ARROWS = {"->", "<-", "--", "-->", "→", "<->"}
_ADVICE = "Start the file with a header such as source,target, or parent,child for a directed graph."


@dataclass(frozen=True)
class _Header:
    """Where a row's ends are, and Gephi's column that says whether an edge is directed."""

    first: int = 0
    second: int = 1
    directed: bool = False
    kind: int | None = None
    width: int = 0


def read_edge_list(rows: list[Row]) -> Sketch:
    """Columns other than the two ends, such as weights, are not read."""
    header, body = _split_header([row for row in rows if not row.cells[0].startswith("```")])
    sketch = Sketch(directed=header.directed or _has_directed_kind(header, body))
    for line, cells in body:
        if header.width and len(cells) > header.width:
            raise InvalidInputError(f"Line {line} has {len(cells)} cells, but the header has {header.width}.")
        ends = [cells[at] for at in (header.first, header.second) if at < len(cells) and cells[at]]
        sketch.nodes += ends
        if len(ends) == 2:
            sketch.edges.append((ends[0], ends[1]))
        elif any(map(any_number, cells[max(header.first, header.second) + 1 :])):
            raise InvalidInputError(f"Line {line} has a weight, but not the two ends of an edge.")
    return _respelt(sketch)


def _split_header(rows: list[Row]) -> tuple[_Header, list[Row]]:
    for at, row in enumerate(rows[:SAMPLE_ROWS]):
        if (header := _named_header(row)) and not _follows_edges(rows, at):
            return _beside_row_names(header, _without_comments(rows[at + 1 :]))
    rows = _without_comments(rows)
    if rows and rows[0].cells == _MODEL_ENTRIES:
        raise InvalidInputError(
            "It lists a model's entries, not edges. Save the model as .sepset or .graphml."
        )
    start = next((at for at, row in enumerate(rows) if len(row.cells) > 1), None)
    if start is None:
        raise InvalidInputError("No line has two nodes. Put a comma between the two ends of each edge.")
    first, below = rows[start], rows[start + 1 :]
    if _is_header(first.cells, below):
        skipped = int(not first.cells[0])
        return _beside_row_names(_Header(skipped, skipped + 1, width=len(first.cells)), below)
    # Above the edges, a word is a node without any, and several words are a title.
    rows = [row for row in rows[:start] if " " not in row.cells[0]] + rows[start:]
    for line, cells in rows:
        if len(cells) > 2 and not cells[2].startswith("{") and (len(cells) > 3 or not _is_weight(cells[2])):
            raise InvalidInputError(
                f"Line {line} should be two nodes and perhaps a weight, not {listed(cells)}. If this is an "
                "edge list with more columns, name the two that hold the ends source and target. If it is a "
                "table of samples, `estimate` finds its graph."
            )
    return _Header(), rows


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _named_header(row: Row) -> _Header | None:
    cells = row.cells[row.cells[0] == "#" :]
    places = {_key(cell): at for at, cell in enumerate(cells)}
    for first, second in _HEADERS:
        # A title that is cut at its spaces may well hold "from" and "to", but not side by side.
        if (
            first in places
            and second in places
            and (first != "from" or abs(places[first] - places[second]) == 1)
        ):
            directed = (first, second) in _DIRECTED_HEADERS
            return _Header(places[first], places[second], directed, places.get("type"), len(cells))
    return None


def _follows_edges(rows: list[Row], at: int) -> bool:
    """Whether the rows above one that reads like a header are edges, and no titles."""
    names = set(chain.from_iterable(row.cells[:2] for row in rows[at : at + SAMPLE_ROWS]))
    return any(len(cells) == len(rows[at].cells) and names.intersection(cells[:2]) for _, cells in rows[:at])


def _without_comments(rows: list[Row]) -> list[Row]:
    """A row that starts with # is an edge only if it has the shape of one, as nodes may be hashtags."""
    plain = [row for row in rows if row.cells[0][:1] not in ("#", "%")]
    if len(plain) == len(rows):
        return rows
    width = Counter(len(row.cells) for row in plain or rows).most_common(1)[0][0]

    def is_edge(cells: tuple[str, ...]) -> bool:
        has_weight = len(cells) > 2 and any_number(cells[2]) is not None
        return len(cells) == width > 1 and len(cells[0]) > 1 and (cells[0][1] != " " or has_weight)

    return [row for row in rows if row.cells[0][:1] not in ("#", "%") or is_edge(row.cells)]


def _beside_row_names(header: _Header, body: list[Row]) -> tuple[_Header, list[Row]]:
    """R's write.table numbers the rows, and leaves that column out of the header."""
    if all(len(cells) == header.width + 1 and cells[0] == str(at) for at, (_, cells) in enumerate(body, 1)):
        return header, [Row(line, cells[1:]) for line, cells in body]
    return header, body


def _is_weight(cell: str) -> bool:
    return cell in MISSING_CELLS or any_number(cell) is not None


def _is_header(cells: tuple[str, ...], below: list[Row]) -> bool:
    """Whether the first row names the columns, when its names are not the usual ones."""
    if not cells[0] and len(cells) in (3, 4):
        return True
    names = set(chain.from_iterable(row.cells[:2] for row in below))
    if len(cells) > 2:
        is_usual = cells[:2] == ("a", "b")
        if _WEIGHT.fullmatch(_key(cells[2])):
            return len(cells) == 3 or is_usual
        return is_usual and cells[2].isidentifier() and not (_is_weight(cells[2]) or names & set(cells[:3]))
    if not names:
        return False
    if cells == ("0", "1"):  # as pandas names columns
        return not any(map(str.isdecimal, names))
    if names.intersection(cells) or any(any_number(cell) is not None for cell in cells):
        return False
    if cells in _SHORT_HEADERS:
        return _SHORT_HEADERS[cells[0], cells[1]] not in names
    if all(map(str.isdecimal, names)):
        return True
    if len({re.sub(r"\d+", "0", name) if len(name) > 1 else "" for name in (*cells, *names)}) == 1:
        return False
    raise InvalidInputError(f"The first row, {listed(cells)}, could be a header or an edge. {_ADVICE}")


def _has_directed_kind(header: _Header, body: list[Row]) -> bool:
    at = header.kind
    kinds = set() if at is None else {row.cells[at].lower() for row in body if at < len(row.cells)}
    if kinds >= {"directed", "undirected"}:
        raise InvalidInputError("It mixes directed and undirected edges.")
    return "directed" in kinds


def _respelt(sketch: Sketch) -> Sketch:
    """Undo what writers do to names, and refuse what cannot be meant as one."""
    names = dict.fromkeys(sketch.nodes)
    if arrows := _ARROWS.intersection(names):
        raise InvalidInputError(f"Put a comma between the ends of an edge, not {min(arrows)!r}. {_ADVICE}")
    if blanks := MISSING_CELLS.intersection(names).difference(a for a, _ in sketch.edges):
        raise InvalidInputError(
            f"{min(blanks)!r} could be a node or a missing cell. Leave the cell empty for a node without "
            "edges, or give the graph as JSON or GraphML."
        )
    # pandas writes whole numbers as 1.0 in a column that has an empty cell.
    are_whole = all(name.removesuffix(".0").isdecimal() for name in names)
    is_mixed = are_whole and any(map(str.isdecimal, names))
    spellings: dict[str, str] = {}
    first_seen: dict[str, str] = {}
    for name in names:
        plain = name.removesuffix(".0") if is_mixed else _DEFUSED.sub(r"\1", name)
        # Names that look the same are the same.
        spellings[name] = first_seen.setdefault(tidy(plain).replace("\xa0", " "), plain)
    edges = [(spellings[a], spellings[b]) for a, b in sketch.edges]
    return Sketch(list(spellings.values()), edges, sketch.directed)
