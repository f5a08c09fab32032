"""A call that has been read and checked, and the ways to run it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._blocks import (
    DuckArray,
    Part,
    Share,
    concatenate,
    map_blocks,
    reduce_all_rows,
    reduce_blocks,
    run_and_merge,
)
from ..._checks import fits_in_memory
from ..._input.arrays import Data, Labelled, RowLabels
from ..._input.classes import require_order
from ..._input.inputs import MatchedInputs, of_each_pair, read_inputs
from ..._input.keywords import By, Call, Keywords
from ..._input.scale import Scale
from ..._kernels.gather import Gathered
from ..._kernels.rowwise.outside import RowFunction
from ..._packed import are_uneven, is_packed
from ..request.defaults import fit_to_input
from ..request.needs import needs_of
from ..request.parse import Request, Requests, with_options
from ..request.terms import Terms, terms_of
from ..run.block_scorer import BlockScorer
from ..run.columns import columns_of, reduce_columns
from ..run.groups import Grouping, read_slices
from ..run.job import Job, kinds_for, sums_of, table_of
from ..state.layout import ResultLayout, Totals, layout_of
from ..state.sums import Sums, side_by_side
from .survey import find_scale

_RANKED_AT_ONCE = 1 << 23  # entries
_MOST_SHARES = 128


class Plan(NamedTuple):
    """A job for each model, and what labels their result. It is an `Evaluation`."""

    layout: ResultLayout
    jobs: Sequence[Job]
    groupings: Sequence[Grouping] = ()
    parts: Sequence[Part[Sums]] = ()  # what gives the sums, if not each job by itself

    @property
    def rows(self) -> RowLabels:
        return self.jobs[0].rows

    @property
    def state_bytes(self) -> int:
        """The size of the sums of one entry of the kept dims."""
        return self.layout.terms.state_bytes * math.prod([x.size for x in self.groupings])

    def by(self, groupings: Sequence[Grouping], shown: bool = False) -> Plan:
        """A plan whose sums have an axis more for each grouping. Slices are `shown` in a result."""
        keys = [x.keys.arranged((*self.rows.dims, None)) for x in groupings]
        jobs = [
            job.by(groupings, own)
            for job, own in zip(self.jobs, of_each_pair(keys, len(self.jobs)), strict=True)
        ]
        layout = self.layout.by({x.dim: x.labels for x in groupings}) if shown else self.layout
        plan = Plan(layout, jobs, [*self.groupings, *groupings])
        fits_in_memory(3 * plan.state_bytes, "the state", "Use fewer slices, classes or bins.")
        return plan

    def with_slices(self, by: By) -> Plan:
        return self.by(read_slices(by, self.rows), shown=True)

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        """The values for the call's `reduction`, with their columns in the shape `tail`."""
        reduction = self.layout.reduction
        n_columns = self.layout.terms.n_columns
        if isinstance(reduction, str):
            return self.reduce_with(partial(Sums.finish, mean=reduction == "mean", tail=tail), tail)
        if reduction is None:
            tables = [map_blocks(*job.part(table_of), n_columns) for job in self.jobs]
            values = concatenate(tables)
        else:
            finish = partial(reduce_columns, reduction, self.jobs[0].scorer.skipna)
            values = self.from_columns(finish, (n_columns,))
        return values if tail else values[..., 0]

    def of(self, requests: tuple[Request, ...]) -> Plan:
        """A plan for other requests on the same rows, which must have been fitted to them."""
        if requests == self.layout.terms.requests:
            return self
        layout = self.layout.of(requests)
        return Plan(layout, [job.of(layout.terms) for job in self.jobs], self.groupings)

    def run_as(self, parts: Sequence[Part[Sums]]) -> Plan:
        return self._replace(parts=parts)

    def reduce_with(self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]) -> DuckArray:
        """Run, merge and finish, which must give the layout's dims and then the shape `tail`."""
        shares = self._shares() if self.layout.terms.rankings and not self.parts else []
        slices = self.groupings[: len(self.layout.axes)]  # any others are units, which it removes
        shape = (*[x.size for x in slices], *tail)
        return reduce_blocks(
            self._parts(),
            self.rows.axes,
            Sums.merge,
            finish,
            shape,
            float,
            self.state_bytes,
            shares,
        )

    def from_columns(self, finish: Callable[..., np.ndarray], tail: tuple[int, ...]) -> DuckArray:
        """Run and finish, for a finish that needs all the rows at once, as from `columns_of`."""
        parts = [job.part(columns_of) for job in self.jobs]
        return reduce_all_rows(parts, self.rows.axes, finish, tail)

    def sums(self) -> Sums:
        """Run and merge at once, even if the input is lazy."""
        parts = self._parts()
        axes = self.rows.axes
        keeps_models_apart = len(parts) > 1 and 0 not in axes
        if keeps_models_apart:
            sums = side_by_side([run_and_merge([part], axes, Sums.merge) for part in parts])
        else:
            sums = run_and_merge(parts, axes, Sums.merge)
        return sums._replace(labels=self.layout.frame.labels) if sums.dims else sums

    def totals(self) -> Totals:
        return Totals(self.layout, self.sums())

    def _parts(self) -> Sequence[Part[Sums]]:
        return self.parts or [job.part(sums_of) for job in self.jobs]

    def _shares(self) -> list[Share[Sums]]:
        """A few classes each, if all the columns that are to be ranked would be too much."""
        width = self.layout.scale.size
        n_rows = math.prod(map(self.rows.frame.size, self.rows.dims))
        fitting = _RANKED_AT_ONCE * len(self.jobs) // max(1, n_rows)
        step = max(fitting, math.ceil(width / _MOST_SHARES), 1)
        if step >= width or not any(x.each_class for x in self.layout.terms.rankings.values()):
            return []
        classes = [range(j, min(j + step, width)) for j in range(0, width, step)]
        return [(partial(Sums.share, classes=x), partial(Sums.rank, classes=x)) for x in classes]


def read_call(
    call: Call, requests: Requests, reference: tuple[Data, str | None] | None = None
) -> MatchedInputs:
    needs = needs_of(with_options(requests.entries, call.keywords.formula))
    return read_inputs(call, needs, _defer_copies, reference)


def _defer_copies(x: Labelled) -> Labelled:
    """A large matrix is never copied into another order. The kernel gathers it a slab at a time."""
    large = isinstance(x.data, np.ndarray) and x.data.ndim > 1 and x.data.size > 1 << 19
    if not large or x.data.itemsize > 8:
        return x
    return x._replace(data=Gathered(x.data))  # type: ignore[arg-type]


def without_deferral(x: DuckArray) -> DuckArray:
    """A deferred matrix as a plain one, if nothing has reordered it."""
    return x.simplified() if isinstance(x, Gathered) else x


def plan_for(
    call: Call, requests: Requests, inputs: MatchedInputs | None = None, scale: Scale | None = None
) -> Plan:
    """Pass the call's `inputs` if they have been read, and a `scale` to use in place of theirs."""
    keywords = call.keywords
    inputs = inputs or read_call(call, requests)
    if inputs.scale is None and keywords.in_batches:
        raise ValueError("two vectors of labels need classes=: a batch may not have them all")
    scale = scale or inputs.scale or find_scale(inputs, keywords.ignore_index)
    terms, scale = terms_for(requests, inputs, scale, keywords)
    if not terms.per_row:
        require_mean(requests.entries, keywords)
    _require_room_to_rank(terms, inputs)
    jobs = []
    for (target, pred), arrays in zip(inputs.pairs, inputs.arrays(), strict=True):
        scorer = scorer_for(target, pred, scale, terms, requests.functions, keywords, inputs.rows)
        arrays["target"] = without_deferral(arrays["target"])
        arrays["pred"] = without_deferral(arrays["pred"])
        ignored = scale.spelled_like(keywords.ignore_index, target.data.dtype, target.vocabulary)
        jobs.append(Job(scorer, arrays, inputs.rows, ignored))
    plan = Plan(layout_of(inputs, terms, scale, keywords), jobs)
    return plan.with_slices(call.along["by"]) if "by" in call.along else plan


def terms_for(
    requests: Requests, inputs: MatchedInputs, scale: Scale, keywords: Keywords
) -> tuple[Terms, Scale]:
    """What to compute on some inputs, and the scale to do that on."""
    entries = with_options(requests.entries, keywords.formula)
    require_order(scale, needs_of(entries))
    entries, scale = fit_to_input(entries, inputs, scale, keywords)
    return terms_of(entries, scale.size), scale


def scorer_for(
    target: Labelled,
    pred: Labelled,
    scale: Scale,
    terms: Terms,
    functions: Mapping[str, RowFunction],
    keywords: Keywords,
    rows: RowLabels,
) -> BlockScorer:
    return BlockScorer(
        target.without_data(),
        pred.without_data(),
        kinds_for(terms, target, pred, keywords.skipna),
        scale,
        terms,
        functions,
        keywords.validate,
        keywords.skipna,
        rows.kept,
        rows.axes,
        comes_first=not keywords.confirmed,
    )


def _require_room_to_rank(terms: Terms, inputs: MatchedInputs) -> None:
    """Ranking writes out every class of every row, even if the input holds only a few."""
    if not any(ranking.of_classes for ranking in terms.rankings.values()):
        return
    for _, pred in inputs.pairs:
        if is_packed(pred.data) and not are_uneven(pred.data):
            n_rows = pred.data.size // terms.width
            what = f"ranking {n_rows:,} rows by each of {terms.width:,} classes"
            mend = "Select the classes that occur in the target, or score fewer at a time."
            fits_in_memory(pred.data.size * (2 * pred.data.dtype.itemsize + 1), what, mend)


def require_mean(requests: tuple[Request, ...], keywords: Keywords) -> None:
    for request in requests:
        allowed = ("mean", "sum") if request.metric.counts else ("mean",)
        if request.sums and keywords.reduction not in allowed:
            raise ValueError(
                f"{request.label} describes all the samples together, so it needs the default "
                "reduction. For a value a sample, see accuracy and label_mae."
            )
