"""Scoring batch by batch."""

import threading
from collections.abc import Hashable, Mapping, Sized
from functools import partial
from typing import Literal, Self, Unpack, overload

import numpy as np
import xarray as xr

from ._input.arrays import Data
from ._input.containers import is_mapping, is_models
from ._input.keywords import By, Call, Keywords, StreamKeywords, check_keywords, given_along
from ._input.partitioned import is_partitioned
from ._input.scale import Scale, declared_scale
from ._output.public import refuse_unknown, spell_out
from ._version import __version__
from .analysis._baselines import own_of
from .analysis._intervals import IntervalOptions
from .analysis._streams import passes_of_accumulator, study_of_accumulator
from .analysis.calibration import RELIABILITY, bins_of
from .datasets._random import RandomState
from .scoring.plan.planning import require_mean
from .scoring.plan.shortcut import Shortcuts
from .scoring.plan.units import Cluster
from .scoring.request.parse import Average, Metrics, parse
from .scoring.state.layout import ScoresByName, Totals
from .scoring.stream.batches import MAIN, Batch, Stream, without_rows
from .scoring.stream.evidence import learnt_from
from .scoring.stream.partitions import in_partitions, tally_of
from .scoring.stream.tallies import Tallies


class Accumulator:
    """Score batch by batch, keeping only sums: its size does not grow with the rows.

    The exceptions are :func:`roc_auc`, :func:`average_precision` and :func:`srcc`, which keep the
    columns that they rank.

    Every batch is matched to the first by label, on the classes and on the dims that are kept.
    Threads may share one. It also pickles, so workers can each fill one for another to merge. A
    pickle is for the same release of numldl, and any other refuses it: to keep a result, save it.

    Parameters
    ----------
    metrics, average
        As in :func:`score`. The metrics may also include :func:`confusion_matrix` and
        :func:`reliability`, by name, as functions or as partials.
    reduction : {"mean", "sum"}, default "mean"
        As there.
    intervals : bool, default False
        Keep what :meth:`bootstrap` needs too. Every batch then has ``weights`` or none does, and
        likewise ``cluster``.
    **options
        The other keywords are those of :func:`score`. Two vectors of labels need ``classes``.

    Examples
    --------
    >>> total = Accumulator(["accuracy", "cross_entropy"], pred_kind="logits")
    >>> total.update([0, 1, 1], [[2.0, 0.0], [0.0, 1.0], [3.0, 0.0]])
    >>> total.update([0], [[1.0, -1.0]])
    >>> total.compute().values.round(3)
    array([0.75 , 0.904])
    """

    @spell_out
    def __init__(
        self,
        metrics: Metrics = None,
        *,
        average: Average = "auto",
        reduction: Literal["mean", "sum"] = "mean",
        intervals: bool = False,
        **options: Unpack[StreamKeywords],
    ) -> None:
        refuse_unknown(Accumulator, options)
        if not isinstance(reduction, str):
            raise ValueError(
                f"reduction must be 'mean' or 'sum', not {reduction!r}: an Accumulator "
                "keeps no rows"
            )
        if intervals and reduction != "mean":
            raise ValueError("intervals are of means: leave out reduction")
        if (classes := options.get("classes")) is not None:
            options["classes"] = declared_scale(classes)  # type: ignore[typeddict-item]
        requests = parse(metrics, average, tables=True)
        self._given = check_keywords({**options, "reduction": reduction, "in_batches": True})
        require_mean(requests.entries, self._given)
        passes = partial(passes_of_accumulator, self._given.skipna) if intervals else None
        self._stream = Stream(requests, passes)
        self.__setstate__({})
        self.reset()

    def __reduce__(self) -> tuple[object, ...]:
        # The release is checked before any of the state is unpickled.
        return _of_release, (type(self), __version__), self.__getstate__()

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            tally = self._tally and Tallies(self._tally.as_batch())
        state = {key: x for key, x in vars(self).items() if key not in ("_lock", "_shortcuts")}
        return state | {"_tally": tally}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._lock, self._shortcuts = threading.RLock(), Shortcuts()

    def reset(self) -> None:
        """Forget all the batches, with their classes, kinds and slices."""
        with self._lock:
            self._keywords = self._given
            self._tally: Tallies | None = None

    def update(
        self,
        target: Data,
        pred: Data,
        weights: Data | None = None,
        where: Data | None = None,
        *,
        by: By | None = None,
        cluster: Cluster = None,
        class_mask: Data | None = None,
    ) -> None:
        """Add a batch of any shape. An error or an interrupt adds nothing.

        Parameters
        ----------
        target, pred, weights, where, class_mask
            As in :func:`score`.
        by : str, array_like, Grouper, list or dict, optional
            As there. Slices are matched by label, and a new one may come in any batch.
        cluster : str, array_like, Grouper, list, dict or False, optional
            As in :func:`bootstrap`, but no number of blocks. One may span batches and accumulators.
        """
        if _is_empty(target) and _is_empty(pred):
            return
        if type(target) is xr.Dataset or type(pred) is xr.Dataset:
            raise ValueError("an Accumulator takes no Dataset: pass .to_dataarray(), and its dim")
        if cluster is not None and self._stream.passes is None:
            raise ValueError("cluster is for intervals: make the Accumulator with intervals=True")
        along = {}
        if not (weights is where is class_mask is by is cluster is None):
            given = {"weights": weights, "where": where, "class_mask": class_mask, "by": by}
            along = given_along({**given, "cluster": cluster})
        if self._keywords.confirmed:
            return self._score(target, pred, along)
        with self._lock:  # the first batch decides how the others are read, so they wait for it
            self._score(target, pred, along)

    def merge(self, other: Accumulator) -> Self:
        """Add, in place, all that another with the same metrics, options and classes has seen."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}")
        ours, theirs = self._identity(), other._identity()
        for what in ours:
            unknown = what.endswith("_kind") and None in (ours[what], theirs[what])
            if ours[what] != theirs[what] and not unknown:
                raise ValueError(
                    f"other cannot be merged, because its {what} is {theirs[what]!r:.200} and not "
                    f"{ours[what]!r:.200}. Make both with the same arguments."
                )
        with other._lock:
            batch = other._tally and other._tally.as_batch()
        if batch:
            self._add(batch, "other", other._keywords)
        return self

    @overload
    def compute(self, return_dict: Literal[False] = False) -> xr.DataArray: ...
    @overload
    def compute(self, return_dict: Literal[True]) -> ScoresByName: ...
    def compute(self, return_dict: bool = False) -> object:
        """What :func:`score` gives on all the batches so far. More may follow.

        Returns
        -------
        xarray.DataArray or dict
            A confusion matrix or the bins of :func:`reliability` are as their functions give them.
            Beside other metrics, they need ``return_dict``.
        """
        with self._lock:
            found = self._tally and self._tally.total()
        layout, sums = found or without_rows(self._stream.requests, self._keywords)
        requests = [x for x in layout.terms.requests if x.power == 1]  # the rest are for intervals
        totals = Totals(layout, own_of(sums)).of(requests)
        tables = {x.label: _table(totals.of([x])) for x in requests if x.metric.is_table}
        if tables and not return_dict:
            if len(requests) > 1:
                raise ValueError(f"{list(tables)} fit in no table of scores: pass return_dict=True")
            return tables[requests[0].label]
        if len(tables) == len(requests):
            return tables
        layout, sums = _scores(totals)
        values = sums.finish(layout.reduction == "mean")
        return layout.by_name(values) | tables if return_dict else layout.of_all_metrics(values)

    def bootstrap(
        self,
        baseline: Hashable | None = None,
        *,
        n_resamples: int = 2000,
        confidence: float = 0.95,
        random_state: RandomState = None,
    ) -> xr.DataArray:
        """What :func:`bootstrap` gives on all the batches so far.

        Where the rows are too many to keep apart, a jackknife differs by how they are dealt. A
        difference of means is jackknifed too, since the baseline is not known while the rows pass.

        Parameters
        ----------
        baseline : label, optional
            One of the models.
        n_resamples, confidence, random_state
            As there.

        Returns
        -------
        xarray.DataArray
        """
        how = IntervalOptions.from_arguments(baseline, False, n_resamples, confidence, random_state)
        requests, passes = self._stream
        if passes is None or all(x.metric.is_table for x in requests.entries):
            raise ValueError("bootstrap needs an Accumulator of some scores, with intervals=True")
        with self._lock:
            if self._tally is None:
                raise ValueError("bootstrap needs some rows: call update first")
            study = study_of_accumulator(self._tally, how)
        return how.result(study)

    def _score(self, target: Data, pred: Data, along: Mapping[str, object]) -> None:
        call = Call(("target", "pred"), target, pred, self._keywords, along)
        if type(pred) is not np.ndarray and in_partitions(call):
            batch = tally_of(call, self._stream).as_batch()
        else:
            batch = self._stream.score(call, self._shortcuts)
        learnt = None
        if not self._keywords.confirmed:
            totals, _ = batch.passes[MAIN]
            learnt = learnt_from(call, totals.layout)
        self._add(batch, "this batch", learnt)

    def _add(self, batch: Batch, name: str, learnt: Keywords | None) -> None:
        """`learnt` says how to read later batches, which may be too small to tell themselves."""
        with self._lock:
            keywords = self._keywords
            if learnt is not None and not keywords.confirmed:
                keywords = keywords._replace(
                    target_kind=keywords.target_kind or learnt.target_kind,
                    pred_kind=keywords.pred_kind or learnt.pred_kind,
                    earlier_classes=keywords.earlier_classes or learnt.earlier_classes,
                    confirmed=learnt.confirmed,
                )
            tally = self._tally
            if tally is None:
                tally = Tallies(batch)
            else:
                tally.add(batch, name)
            self._tally, self._keywords = tally, keywords

    def _identity(self) -> dict[str, object]:
        """All that two accumulators must have in common, by the words for it in a message."""
        keywords = self._keywords.by_name()
        entries = self._stream.requests.entries
        classes = keywords.pop("classes")
        del keywords["earlier_classes"], keywords["confirmed"]
        return {
            "list of metrics": [request.label for request in entries],
            "definition of those": entries,
            "set of functions": self._stream.requests.functions,
            "list of classes": classes.index.tolist() if isinstance(classes, Scale) else None,
            "intervals": self._stream.passes is not None,
            **keywords,
        }


def _of_release[A: Accumulator](kind: type[A], release: str) -> A:
    if release != __version__:
        raise ValueError(
            f"this Accumulator was pickled by numldl {release}, and this is {__version__}. Give "
            "all workers one release. To keep a result, save what compute() gives with to_netcdf."
        )
    return kind.__new__(kind)


def _scores(totals: Totals) -> Totals:
    return totals.of(x for x in totals.layout.terms.requests if not x.metric.is_table)


def _table(totals: Totals) -> xr.DataArray | xr.Dataset:
    if totals.layout.terms.requests[0].metric is RELIABILITY:
        return bins_of(totals)
    return totals.layout.of_one_metric(totals.values(totals.layout.one_metric_shape))


def _is_empty(x: object) -> bool:
    if type(x) is not np.ndarray and is_partitioned(x):
        return False
    if (shape := getattr(x, "shape", None)) is not None:
        return 0 in shape and (len(shape) == 1 or 0 in shape[:-1])
    if is_mapping(x) and is_models(x):
        return all(map(_is_empty, x.values()))
    return isinstance(x, Sized) and not len(x)
