from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from sepset.model_file import FitStatistics
from sepset.v1.fit_pb2 import FitPart, FitSpec
from sepset_engine.errors import InvalidInputError
from sepset_engine.fitting.fit import fit_model
from sepset_engine.fitting.report import Options
from sepset_engine.graph import Graph
from sepset_engine.table import Table
from sepset_worker.context import Context
from sepset_worker.messages.graphs import load_graph
from sepset_worker.messages.models import file_chunks
from sepset_worker.messages.tables import load_table
from sepset_worker.models.native import to_file
from sepset_worker.tables.reading import Reading

MAX_BINS = 1000
MAX_SMOOTHING = 1e12


def run(spec: FitSpec, context: Context) -> Iterator[FitPart]:
    _check(spec)
    reading = load_table(spec.table, context)
    table = reading.table
    graph, notes = _graph(spec, reading, context)
    model, report = fit_model(table, graph, context.control, _options(spec, table))
    report = replace(report, notes=(*notes, *report.notes, *reading.notes))
    statistics = FitStatistics(rows=table.rows, sample_size=table.sample_size, **asdict(report))
    content = to_file(model, statistics).to_bytes()
    context.output = "model.sepset", content
    yield FitPart(summary=FitPart.Summary(**asdict(statistics)))
    yield from (FitPart(chunk=chunk) for chunk in file_chunks(content))


def _check(spec: FitSpec) -> None:
    if spec.method not in FitSpec.Method.values():
        raise InvalidInputError("The method must be auto, likelihood or pseudolikelihood.")
    if spec.interactions not in FitSpec.Interactions.values():
        raise InvalidInputError("interactions must be terms or cliques.")
    if not 0 <= spec.smoothing <= MAX_SMOOTHING:
        raise InvalidInputError(
            f"smoothing must be a number from 0 to {MAX_SMOOTHING:g}, not {spec.smoothing:g}."
        )
    if spec.HasField("bins") and not 2 <= spec.bins <= MAX_BINS:
        raise InvalidInputError(f"bins must be from 2 to {MAX_BINS:,}, not {spec.bins}.")


def _options(spec: FitSpec, table: Table) -> Options:
    method: Any = FitSpec.Method.Name(spec.method or FitSpec.METHOD_AUTO).removeprefix("METHOD_").lower()
    # Weights that are shares, not counts, would be swamped by a whole row.
    one_row = 1.0 if table.weights is None else min(1.0, float(table.weights[table.weights > 0].mean()))
    return Options(
        method=method,
        cliques=spec.interactions == FitSpec.INTERACTIONS_CLIQUES,
        smoothing=spec.smoothing if spec.HasField("smoothing") else one_row,
        bins=spec.bins or None,
        seed=spec.seed,
    )


def _graph(spec: FitSpec, reading: Reading, context: Context) -> tuple[Graph, tuple[str, ...]]:
    if not spec.HasField("graph"):
        from sepset_engine.search.neighbourhood_search import search

        found = search(reading.table, context.control)
        terms = tuple(term.members for term in found.terms)
        note = f"The graph was estimated from the table: {len(found.edges):,} edges"
        note += f" and {len(terms):,} higher-order terms." if terms else "."
        return Graph(reading.table.names, found.edges, terms=terms), (note, *found.notes)
    graph = load_graph(spec.graph, context)
    nodes = set(graph.nodes)
    for column in reading.left_out:
        if column.name in nodes:
            raise InvalidInputError(
                f"The graph names {column.name!r}, which was left out because {column.reason}."
            )
    return graph, ()
