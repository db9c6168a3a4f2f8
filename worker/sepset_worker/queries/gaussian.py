"""Questions to a Gaussian model."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from sepset.v1.infer_pb2 import InferPart
from sepset_engine.arrays import Floats
from sepset_engine.errors import InvalidInputError, TooLargeError
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.inference.batches import map_seeded
from sepset_engine.inference.gaussian import Conditional, Gaussian, patterns
from sepset_worker.queries.parts import moment_parts, number_parts, value_batches
from sepset_worker.queries.question import JOINT, MAP, PROBABILITY, Question

if TYPE_CHECKING:
    import pyarrow as pa

    from sepset_worker.queries.cases import Cases

# Up to this many variables, marginals come with their covariance.
_FEW_VARIABLES = 500
_MOST_JOINT_VARIABLES = 360


def answer(question: Question, summary: InferPart.Summary) -> Iterator[InferPart]:
    case, asked, names = _case(question), question.asked, question.asked_names
    control = question.context.control
    conditional = Conditional(_gaussian(question), np.isnan(case))
    (completed,), (log_z,) = conditional.complete(case[None])
    if question.task == MAP:
        summary.log_value = log_z + conditional.log_peak(question.chosen, control)
        yield from number_parts(names, completed[asked])
        return
    summary.log_z = summary.log_probability = log_z
    if question.task == PROBABILITY:
        return
    yield from moment_parts(names, completed[asked], conditional.variances()[asked])
    if question.task == JOINT or len(asked) <= _FEW_VARIABLES:
        yield from (
            InferPart(covariance=batch) for batch in value_batches(conditional.covariance(asked, control))
        )


def tabulate(question: Question, cases: "Cases", summary: InferPart.Summary) -> "Iterator[pa.RecordBatch]":
    from sepset_worker.queries import columns

    gaussian, asked, names = _gaussian(question), question.asked, _column_names(question)
    upper = np.triu_indices(len(asked) if question.task == JOINT else 0, 1)
    for block, control in cases.blocks(_case(question), len(names) + 1, question.context.control):
        logs, values = np.empty(len(block)), np.empty((len(names), len(block)))
        done = 0
        for free, rows in patterns(block):
            control.checkpoint("cases", done, len(block))
            done += len(rows)
            conditional = Conditional(gaussian, free)
            completed, logs[rows] = conditional.complete(block[rows])
            values[: len(asked), rows] = completed[:, asked].T
            if question.task == MAP:
                logs[rows] += conditional.log_peak(question.chosen, control)
            elif question.task == JOINT:
                covariance = conditional.covariance(asked, control)
                values[len(asked) :, rows] = np.concatenate([covariance.diagonal(), covariance[upper]])[
                    :, None
                ]
            elif question.task != PROBABILITY:
                values[len(asked) :, rows] = conditional.variances()[asked, None]
        headings = {MAP: ["log_value"], PROBABILITY: ["log_z", "log_probability"]}.get(
            question.task, ["log_z"]
        )
        more = dict.fromkeys(headings, *columns.number_columns(logs[None]))
        yield columns.batch_of(names, columns.number_columns(values), more)


def sample(question: Question, rows: int, seed: int) -> "Iterator[pa.RecordBatch]":
    from sepset_worker.queries import columns

    control, names, case = question.context.control, question.variables.names, _case(question)
    question.require_room_for_samples(rows, 8)
    conditional = Conditional(_gaussian(question), np.isnan(case))
    draw = partial(conditional.draw, conditional.complete(case[None])[0][0])
    for values in map_seeded(draw, rows, len(names), seed, control):
        yield columns.batch_of(names, columns.number_columns(values), {})


def _column_names(question: Question) -> list[str]:
    names = question.asked_names
    if question.task == MAP:
        return names
    moments = [f"{moment}({name})" for moment in ("mean", "variance") for name in names]
    if question.task != JOINT:
        return moments
    if len(names) > _MOST_JOINT_VARIABLES:
        raise TooLargeError(
            f"A table can hold the covariances of at most {_MOST_JOINT_VARIABLES} `variables`."
        )
    return moments + [f"covariance({a},{b})" for at, a in enumerate(names, 1) for b in names[at:]]


def _gaussian(question: Question) -> Gaussian:
    if question.approximate:
        raise InvalidInputError("A Gaussian model is answered exactly at any width. Leave out `approximate`.")
    return question.compiled("gaussian", lambda: Gaussian(cast(GaussianModel, question.model.distribution)))


def _case(question: Question) -> Floats:
    case = np.full(len(question.variables.names), np.nan)
    case[list(question.evidence.observed)] = list(question.evidence.observed.values())
    return case
