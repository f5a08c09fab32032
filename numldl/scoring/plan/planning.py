"""A call that has been read and checked, and the ways to run it."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._blocks import DuckArray, Part, Share, concatenate, map_blocks, merged_state, reduce_blocks
from ..._checks import fits_in_memory
from ..._input.arrays import Data, Labelled, RowLabels
from ..._input.classes import require_order
from ..._input.inputs import MatchedInputs, of_each_pair, read_inputs
from ..._input.keywords import By, Call, Keywords
from ..._input.scale import Scale
from ..._kernels.gather import Gathered
from ..._packed import are_uneven, is_packed
from ..definition import CUSTOM
from ..request.defaults import fitted
from ..request.parse import Request, Requests, decided
from ..request.terms import Terms, needs_of, terms_of
from ..run.block import BlockScorer
from ..run.columns import Columns, columns_of, reduced_by
from ..run.groups import Grouping, read_slices
from ..run.job import Job, kinds_for, sums_of, table_of
from ..state.layout import ResultLayout, Totals, layout_of
from ..state.sums import Sums, side_by_side
from .survey import found_scale

_RANKED_AT_ONCE, _MOST_SHARES = 1 << 23, 128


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

    def sliced(self, by: By) -> Plan:
        return self.by(read_slices(by, self.rows), shown=True)

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        """The values for the call's `reduction`, with their columns in the shape `tail`."""
        reduction, n_columns = self.layout.reduction, self.layout.terms.n_columns
        if isinstance(reduction, str):
            return self.reduced(partial(Sums.finish, mean=reduction == "mean", tail=tail), tail)
        if reduction is None:
            values = concatenate([map_blocks(*job.part(table_of), n_columns) for job in self.jobs])
        else:
            finish = partial(reduced_by, reduction, self.jobs[0].scorer.skipna)
            values = self.from_columns(finish, (n_columns,))
        return values if tail else values[..., 0]

    def of(self, requests: tuple[Request, ...]) -> Plan:
        """A plan for other requests on the same rows, which must have been fitted to them."""
        if requests == self.layout.terms.requests:
            return self
        layout = self.layout.of(requests)
        any_custom = any(x.metric.family == CUSTOM for x in requests)
        jobs = []
        for job in self.jobs:
            functions = job.scorer.functions if any_custom else {}
            jobs.append(
                job._replace(scorer=job.scorer._replace(terms=layout.terms, functions=functions))
            )
        return Plan(layout, jobs, self.groupings)

    def run_as(self, parts: Sequence[Part[Sums]]) -> Plan:
        return self._replace(parts=parts)

    def reduced(self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]) -> DuckArray:
        """Run, merge and finish, which must give the layout's dims and then the shape `tail`."""
        shares = [] if self.parts or not self.layout.terms.rankings else self._shares()
        parts = self.parts or [job.part(sums_of) for job in self.jobs]
        shape = (*[x.size for x in self.groupings[: len(self.layout.axes)]], *tail)
        axes, size = self.jobs[0].scorer.axes, self.state_bytes
        return reduce_blocks(parts, axes, Sums.merge, finish, shape, float, size, shares)

    def from_columns(
        self, finish: Callable[[Columns], np.ndarray], tail: tuple[int, ...]
    ) -> DuckArray:
        """Run and finish, for a finish that needs every row's scores at once."""
        parts = [job.part(columns_of) for job in self.jobs]
        return reduce_blocks(parts, self.rows.axes, operator.add, finish, tail)

    def sums(self) -> Sums:
        """Run and merge at once, even if the input is lazy."""
        axes, parts = (
            self.jobs[0].scorer.axes,
            self.parts or [job.part(sums_of) for job in self.jobs],
        )
        if len(parts) > 1 and 0 not in axes:
            sums = side_by_side([merged_state([part], axes, Sums.merge) for part in parts])
        else:
            sums = merged_state(parts, axes, Sums.merge)
        return sums._replace(labels=self.layout.frame.labels) if sums.dims else sums

    def totals(self) -> Totals:
        return Totals(self.layout, self.sums())

    def _shares(self) -> list[Share[Sums]]:
        """A few classes each, if all the columns that are to be ranked would be too much."""
        width, n_rows = self.layout.scale.size, math.prod(map(self.rows.frame.size, self.rows.dims))
        step = max(_RANKED_AT_ONCE * len(self.jobs) // max(1, n_rows), -(-width // _MOST_SHARES), 1)
        if step >= width or not any(x.each_class for x in self.layout.terms.rankings.values()):
            return []
        classes = [range(j, min(j + step, width)) for j in range(0, width, step)]
        return [(partial(Sums.share, classes=x), partial(Sums.ranked, classes=x)) for x in classes]


def read_call(
    call: Call, requests: Requests, reference: tuple[Data, str | None] | None = None
) -> MatchedInputs:
    needs = needs_of(decided(requests, call.keywords.decide).entries)
    return read_inputs(call, needs, _deferred, reference)


def _deferred(x: Labelled) -> Labelled:
    """A large matrix is never copied into another order. The kernel gathers it a slab at a time."""
    large = isinstance(x.data, np.ndarray) and x.data.ndim > 1 and x.data.size > 1 << 19
    return x._replace(data=Gathered(x.data)) if large and x.data.itemsize <= 8 else x  # type: ignore[arg-type]


def simplified(x: DuckArray) -> DuckArray:
    """A deferred matrix as a plain one, if nothing has reordered it."""
    return x.simplified() if isinstance(x, Gathered) else x


def plan_for(
    call: Call, requests: Requests, inputs: MatchedInputs | None = None, scale: Scale | None = None
) -> Plan:
    """Pass the call's `inputs` if they have been read, and a `scale` to use in place of theirs."""
    inputs, keywords = inputs or read_call(call, requests), call.keywords
    requests = decided(requests, keywords.decide)
    scale = scale or inputs.scale or found_scale(inputs, keywords.ignore_index)
    require_order(scale, needs_of(requests.entries))
    entries, scale = fitted(requests.entries, inputs, scale, keywords)
    terms = terms_of(entries, scale.size, keywords.eps, keywords.ties)
    if not terms.per_row:
        require_mean(requests.entries, keywords)
    rows, jobs = inputs.rows, []
    _require_room_to_rank(terms, inputs)
    for (target, pred), arrays in zip(inputs.pairs, inputs.arrays(), strict=True):
        scorer = BlockScorer(
            target.emptied(),
            pred.emptied(),
            kinds_for(terms, target, pred, keywords.skipna),
            scale,
            terms,
            requests.functions,
            keywords.validate,
            keywords.skipna,
            rows.kept,
            rows.axes,
            comes_first=not keywords.confirmed,
        )
        arrays["target"], arrays["pred"] = simplified(arrays["target"]), simplified(arrays["pred"])
        ignored = scale.spelled_like(keywords.ignore_index, target.data.dtype, target.vocabulary)
        jobs.append(Job(scorer, arrays, rows, ignored))
    plan = Plan(layout_of(inputs, terms, scale, keywords), jobs)
    return plan.sliced(call.along["by"]) if "by" in call.along else plan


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
