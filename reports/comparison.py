"""Runs side by side: by structure always, and component by component where those line up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from statistics import StatisticsError, correlation, fmean
from typing import TYPE_CHECKING, Any

from causal.errors import InputError
from reports.components import RARE_SHARE, leading, wilson
from reports.findings import notes, outcome_sentence, setup_sentence
from reports.records import RunInfo, Verdict
from reports.run import Run, load_run
from reports.sites import component_of, explained, layer_of, profile
from reports.structure import Structure, structure_of
from reports.wording import agreeing, counted, listed, number, percent

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_NAMED = 6
COMPARED_SETTINGS = (
    "definition",
    "ablation",
    "granularity",
    "max_cause_size",
    "max_witness_size",
    "search",
    "route_share",
)


@dataclass(frozen=True, slots=True)
class Side:
    """One task of one run."""

    label: str
    """Unique in the comparison: what tells this side from the others."""
    folder: str | None
    system: str
    model: str
    task: str
    settings: dict[str, Any]
    setup: str
    """Which run is actual, which supplies the replacement values, and the outcome."""
    inputs: int
    explained: int
    structure: Structure | None
    shares: dict[str, float]
    """How often each component is part of a cause, the commonest first and layer 0 last."""
    notes: list[str]


@dataclass(frozen=True, slots=True)
class Difference:
    component: str
    first: float
    second: float
    clear: bool
    """The two 95% intervals do not overlap."""


@dataclass(frozen=True, slots=True)
class Alignment:
    """Two sides whose components are the same ones. A component counts unless it is rare."""

    first: str
    second: str
    shared: list[str]
    only_first: list[str]
    only_second: list[str]
    correlation: float | None
    """Of the shares, over the components that are ever a cause on either side."""
    components: list[Difference]
    """The largest difference first."""
    same_inputs: int
    """How many inputs both sides explain."""
    agreement: float | None
    """On those, the mean Jaccard index of the two profiles."""


@dataclass(frozen=True, slots=True)
class Comparison:
    sides: list[Side]
    alignments: list[Alignment]
    findings: list[str]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def rows(self) -> dict[str, list[str]]:
        """The table that is shown: for each measure, a cell for each side."""
        cells = [_cells(side) for side in self.sides]
        measures = [name for name in cells[0] if any(each[name] != "-" for each in cells)]
        return {name: [each[name] for each in cells] for name in measures}

    @property
    def frame(self) -> "DataFrame":
        """A row of numbers for each side."""
        import pandas as pd

        kept = ("label", "system", "model", "task", "inputs", "explained")
        return pd.json_normalize(
            [
                {name: side[name] for name in kept} | (side["structure"] or {})
                for side in self.as_json()["sides"]
            ]
        ).set_index("label")

    def _repr_html_(self) -> str:
        import pandas as pd

        labels = [side.label for side in self.sides]
        return pd.DataFrame(self.rows, index=labels).T.to_html()


def compare(*runs: Run | str | Path) -> Comparison:
    """Compare runs, or their folders. Each task of each run is one side."""
    loaded = [run if isinstance(run, Run) else load_run(run) for run in runs]
    tasks = [(run, task) for run in loaded for task in run.by_task]
    if len(tasks) < 2:
        raise InputError("there is nothing to compare: give two runs, or one with several tasks")
    sides = [_side(label, *each) for label, each in zip(_labels(tasks), tasks, strict=True)]
    alignments, apart = [], False
    for (first, (one, _)), (second, (other, _)) in combinations(zip(sides, tasks, strict=True), 2):
        if not line_up(one.info, other.info):
            apart = True
        elif first.explained and second.explained:
            alignments.append(_align(first, one, second, other))
    findings = [*map(_side_sentence, sides), *map(_alignment_sentence, alignments)]
    if apart:
        findings.append("Components of different models do not line up: compare their structure.")
    if len({side.settings.get("max_cause_size") for side in sides}) > 1:
        findings.append("The bounds on a cause's size differ, which alone can change its shares.")
    return Comparison(sides, alignments, findings)


def line_up(one: RunInfo, other: RunInfo) -> bool:
    """Two transformers of one shape share their names, but L9H9 of one is not the other's."""
    same_weights = one.model.fingerprint and one.model.fingerprint == other.model.fingerprint
    same_model = bool(same_weights) or one.model.name == other.model.name
    toys = "transformer" not in (one.system, other.system)
    return one.components == other.components and (same_model or toys)


def _labels(tasks: Sequence[tuple[Run, str]]) -> list[str]:
    """The model and the task where they differ, then whatever else it takes to tell sides apart."""
    facets = [
        [run.info.model.name for run, _ in tasks],
        [task for _, task in tasks],
        *(
            [f"{prefix}{run.info.settings.get(name) or 'default'}" for run, _ in tasks]
            for name, prefix in (("definition", ""), ("ablation", ""), ("outcome", "outcome "))
        ),
        [run.folder.resolve().name if run.folder else "" for run, _ in tasks],
        [f"#{place + 1}" for place in range(len(tasks))],
    ]
    labels = [""] * len(tasks)
    for facet in facets:
        longer = [f"{label} {part}".strip() for label, part in zip(labels, facet, strict=True)]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    return labels


def _side(label: str, run: Run, task: str) -> Side:
    verdicts = run.by_task[task]
    settings = run.info.settings
    outcomes = dict.fromkeys(verdict.outcome for verdict in verdicts if verdict.outcome)
    return Side(
        label=label,
        folder=str(run.folder) if run.folder else None,
        system=run.info.system,
        model=run.info.model.name,
        task=task,
        settings={name: settings[name] for name in COMPARED_SETTINGS if name in settings}
        | {"outcome": ", ".join(outcomes) or settings.get("outcome")},
        setup=f"{setup_sentence(run)} {outcome_sentence(run, task)}".strip(),
        inputs=len(verdicts),
        explained=len(explained(verdicts)),
        structure=structure_of(run.info, verdicts),
        shares={row.component: row.cause for row in leading(run.rows_by_task[task])},
        notes=notes(run),
    )


def _align(first: Side, one: Run, second: Side, other: Run) -> Alignment:
    by_position = all(side.settings.get("granularity") == "position" for side in (first, second))
    left, right = (
        [
            (_input_of(verdict), {s if by_position else component_of(s) for s in profile(verdict)})
            for verdict in explained(run.by_task[side.task])
        ]
        for side, run in ((first, one), (second, other))
    )
    here, there = (Counter(name for _, names in each for name in names) for each in (left, right))
    differences = []
    for name in sorted(here | there, key=lambda n: (layer_of(n) == 0, -here[n] - there[n], n)):
        (low, high), (other_low, other_high) = (
            wilson(here[name], len(left)),
            wilson(there[name], len(right)),
        )
        clear = high < other_low or other_high < low
        differences.append(
            Difference(name, here[name] / len(left), there[name] / len(right), clear)
        )

    def common(on_first: bool, on_second: bool) -> list[str]:
        return [
            each.component
            for each in differences
            if (each.first >= RARE_SHARE, each.second >= RARE_SHARE) == (on_first, on_second)
        ]

    try:
        agreed = correlation([d.first for d in differences], [d.second for d in differences])
    except StatisticsError:  # too few components, or the same share for all
        agreed = None
    matching = dict(right)
    overlaps = [
        len(names & matching[key]) / len(names | matching[key])
        for key, names in left
        if key in matching and names | matching[key]
    ]
    return Alignment(
        first=first.label,
        second=second.label,
        shared=common(True, True),
        only_first=common(True, False),
        only_second=common(False, True),
        correlation=agreed,
        components=sorted(differences, key=lambda each: -abs(each.first - each.second)),
        same_inputs=len(overlaps),
        agreement=fmean(overlaps) if overlaps else None,
    )


def _input_of(verdict: Verdict) -> object:
    return verdict.prompt, verdict.counterfactual, tuple(verdict.world.items())


def _side_sentence(side: Side) -> str:
    if side.structure is None:
        return f"{side.label}: no input is explained."
    kinds, pairs = side.structure.kinds, side.structure.pairs
    sentence = (
        f"{side.label}: {percent(kinds['but_for'])} of causes are but-for, "
        f"{percent(kinds['masked'])} masked and {percent(kinds['joint'])} joint."
    )
    if pairs:
        sentence += (
            f" Same-route pairs score {number(pairs.same_route / pairs.cross_route, 2)} times as "
            f"high as cross-route pairs, on the {counted(pairs.inputs, 'input')} with both."
        )
    return sentence


def _alignment_sentence(alignment: Alignment) -> str:
    shared = alignment.shared
    parts = [
        f"{alignment.first} and {alignment.second} share {counted(len(shared), 'component')} that "
        f"{agreeing(shared, 'is', 'are')} part of a cause on {percent(RARE_SHARE)} of inputs or "
        f"more{': ' if shared else ''}{listed(shared, MOST_NAMED)}."
    ]
    for label, names in (
        (alignment.first, alignment.only_first),
        (alignment.second, alignment.only_second),
    ):
        if names:
            parts.append(f"Only in {label}: {listed(names, MOST_NAMED)}.")
    if alignment.agreement is not None:
        parts.append(
            f"On the {counted(alignment.same_inputs, 'input')} that both explain, their profiles "
            f"overlap by {percent(alignment.agreement)}."
        )
    return " ".join(parts)


def _cells(side: Side) -> dict[str, str]:
    found = side.structure
    pairs = found.pairs if found else None

    def share(shares: dict[Any, float] | None, *keys: object) -> str:
        return percent(sum(shares.get(key, 0.0) for key in keys)) if shares else "-"

    def mean(shares: dict[int, float] | None) -> str:
        return number(sum(size * part for size, part in shares.items()), 2) if shares else "-"

    sizes, kinds = (found.sizes, found.kinds) if found else ({}, {})
    return {
        "model": side.model,
        "task": side.task,
        **{name: str(side.settings.get(name) or "-") for name in ("definition", "outcome")},
        "ablation": side.settings.get("ablation") or "-",
        "explained": f"{side.explained:,} of {side.inputs:,}",
        "causes an input": f"{found.causes_per_input:g}" if found else "-",
        "components in them": (
            f"{found.sparsity.median:g} of {found.sparsity.searched}" if found else "-"
        ),
        "but-for": share(kinds, "but_for"),
        "masked": share(kinds, "masked"),
        "joint, of two": share(sizes, 2),
        "joint, of more": share(sizes, *(size for size in sizes if size > 2)),
        "mean cause size": mean(sizes),
        "mean witness size": mean(found.witness_sizes if found else None),
        "mean routes": mean(found.routes if found else None),
        "same-route pair score": number(pairs.same_route, 2) if pairs else "-",
        "cross-route pair score": number(pairs.cross_route, 2) if pairs else "-",
    }
