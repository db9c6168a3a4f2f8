"""Γ and the test of its graph, in words and tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sepset.results.columns import list_columns
from sepset.results.result import Listing

if TYPE_CHECKING:
    from sepset.results.gamma import Gamma

_LARGEST_SHOWN = 16
_ROWS_SHOWN = 50

_ESTIMATES = {
    "exact": "It is exact, from the model's parameters.",
    "constrained": "It is the constrained estimate, whose zeros are there by construction.",
    "unconstrained": "It is the unconstrained estimate: the inverse of the sample covariance.",
    "covariance selection": "It is the covariance-selection estimate, zero off the graph by construction.",
    "penalised": "It is a penalised estimate, whose entries are shrunk toward zero.",
}
_METHODS = {
    "deviance": "from the deviance",
    "permutation": "by permutation, since the table is too sparse for the deviance's χ²",
    "pairs": "from the pair that most contradicts it",
}


def summarise(gamma: "Gamma") -> list[str | Listing]:
    correlations = sorted(gamma.partial_correlations.items(), key=lambda item: -abs(item[1]))
    contradictions = [
        (pair.a, pair.b, f"{pair.statistic:.2f}", pair.degrees_of_freedom, f"{pair.p_value:.3g}")
        for pair in gamma.contradictions
    ]
    return [
        list_columns(gamma.columns.values()),
        _first("Maximal cliques", ("variables",), [(", ".join(clique),) for clique in gamma.cliques]),
        _first("Edges added to triangulate the graph", ("a", "b"), gamma.fill_edges),
        _matrix(gamma),
        _first("Partial correlations", ("a", "b", "value"), [(*p, f"{r:+.3f}") for p, r in correlations]),
        _first(
            "Pairs that most contradict the graph",
            ("a", "b", "statistic", "df", "adjusted p"),
            contradictions,
        ),
        f"Γ has {gamma.size:,} statistics ({gamma.statistics}) in {gamma.block_count:,} blocks. "
        f"{_ESTIMATES.get(gamma.estimate or '', '')}".strip(),
        *_findings(gamma),
        *gamma.notes,
    ]


def _first(title: str, header: tuple[str, ...], rows: Sequence[tuple[str | float, ...]]) -> Listing:
    if len(rows) > _ROWS_SHOWN:
        title += f" (the first {_ROWS_SHOWN} of {len(rows):,})"
    return Listing(title, header, list(rows[:_ROWS_SHOWN]))


def _matrix(gamma: "Gamma") -> Listing | str:
    if gamma.size > _LARGEST_SHOWN:
        return "Γ is too large to print. Save it as .csv, .parquet, .json or .png."
    numbers = tuple(f"[{number + 1}]" for number in range(gamma.size))
    rows = zip(numbers, gamma.labels, gamma.to_numpy().tolist(), strict=True)
    return Listing("Γ", ("", "statistic", *numbers), [(number, label, *row) for number, label, row in rows])


def _findings(gamma: "Gamma") -> list[str]:
    findings = []
    if gamma.log_constant is not None:
        findings.append(f"The density is exp({gamma.log_constant:.6g}) times the cliques' potentials.")
    if gamma.deviance is not None:
        deviance = f"{gamma.deviance:,.{4 if gamma.deviance < 10 else 2}f}"
        freedom = f"{gamma.degrees_of_freedom:,.12g}"
        findings.append(f"Deviance {deviance} on {freedom} degree{'' if freedom == '1' else 's'} of freedom.")
    if gamma.p_value is not None:
        findings.append(f"Test of the graph: p = {gamma.p_value:.3g}, {_METHODS[gamma.test_method or '']}.")
    return findings
