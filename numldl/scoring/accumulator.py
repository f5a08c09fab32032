"""Scoring batch by batch."""

import threading
from collections.abc import Sized
from typing import Literal, Self, Unpack, overload

import numpy as np
import xarray as xr

from .._input.align import identifying_index
from .._input.arrays import Data
from .._input.keywords import KINDS, StreamKeywords, checked
from .._input.scale import Scale, declared
from .._output.public import refuse_unknown, spell_out
from .layout import ResultLayout, ScoresByName
from .plan import plan_for, read_call, require_mean
from .requests import Average, Metrics, parse
from .shortcut import Shortcuts
from .state import Sums
from .terms import needs_of

_NAMES = ("target", "pred")


class Accumulator:
    """Score batch by batch, keeping only sums: its size does not grow with the rows.

    The exceptions are :func:`roc_auc`, :func:`average_precision` and :func:`srcc`, which keep the
    columns that they rank.

    Every batch is matched to the first by label, on the classes and on the dims that are kept.
    Threads may share one. It also pickles, so workers can each fill one for another to merge.

    Parameters
    ----------
    metrics, average
        As in :func:`score`.
    reduction : {"mean", "sum"}, default "mean"
        As there.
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
        **options: Unpack[StreamKeywords],
    ) -> None:
        refuse_unknown(Accumulator, options)
        if not isinstance(reduction, str):
            raise ValueError(
                f"reduction must be 'mean' or 'sum', not {reduction!r}: an Accumulator "
                "keeps no rows"
            )
        if (classes := options.get("classes")) is not None:
            options["classes"] = declared(classes)  # type: ignore[typeddict-item]
        self._requests = parse(metrics, average)
        self._keywords = checked({**options, "reduction": reduction})
        require_mean(self._requests.entries, self._keywords)
        self._total: tuple[ResultLayout, Sums] | None = None
        self.__setstate__({})

    def __getstate__(self) -> dict[str, object]:
        return {key: x for key, x in vars(self).items() if key not in ("_lock", "_shortcuts")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._lock, self._shortcuts = threading.RLock(), Shortcuts(for_batches=True)

    def update(
        self, target: Data, pred: Data, weights: Data | None = None, where: Data | None = None
    ) -> None:
        """Add a batch of any shape, with arguments as in :func:`score`. An error adds nothing."""
        if _is_empty(target) and _is_empty(pred):
            return
        if type(target) is xr.Dataset or type(pred) is xr.Dataset:
            raise ValueError("an Accumulator takes no Dataset: pass .to_dataarray(), and its dim")
        # The first batch decides how the others are read, so they wait for it.
        if self._total is None:
            with self._lock:
                return self._update(target, pred, weights, where)
        self._update(target, pred, weights, where)

    def _update(self, target: Data, pred: Data, weights: Data | None, where: Data | None) -> None:
        keywords = self._keywords
        if weights is not None or where is not None:
            keywords = keywords._replace(weights=weights, where=where)
        plan = self._shortcuts.plan(_NAMES, target, pred, self._requests, keywords)
        self._add(plan.layout, plan.sums(), "this batch")

    def merge(self, other: "Accumulator") -> Self:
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
        if (total := other._total) is not None:
            self._add(*total, "other")
        return self

    @overload
    def compute(self, return_dict: Literal[False] = False) -> xr.DataArray: ...
    @overload
    def compute(self, return_dict: Literal[True]) -> ScoresByName: ...
    def compute(self, return_dict: bool = False) -> xr.DataArray | ScoresByName:
        """What :func:`score` gives on all the batches so far. More may follow.

        Returns
        -------
        xarray.DataArray or dict
        """
        layout, sums = self._total or self._no_rows()
        return layout.by_metric(sums.finish(self._keywords.reduction == "mean"), return_dict)

    def _add(self, layout: ResultLayout, sums: Sums, name: str) -> None:
        with self._lock:
            if self._total is None:
                # A later batch may be too small to tell what it holds.
                kinds = {
                    k: layout.attrs[k]
                    for k in ("target_kind", "pred_kind")
                    if layout.attrs[k] in KINDS and getattr(self._keywords, k) is None
                }
                self._keywords = self._keywords._replace(earlier_classes=layout.scale, **kinds)  # type: ignore[arg-type]
                self._total = layout, sums
                return
            first, total = self._total
            for x in (first, layout) if first.dims else ():
                for dim in set(x.dims) & set(x.samples):
                    if identifying_index(x.frame, dim) is None:
                        raise ValueError(
                            f"the dim {dim!r} is kept but has no labels, so its entries in {name} "
                            "may be others than before. Label it, or reduce it too with dim=."
                        )
            self._total = first, total.merge(sums, name)

    def _identity(self) -> dict[str, object]:
        keywords, entries = self._keywords._asdict(), self._requests.entries
        classes, _ = keywords.pop("classes"), keywords.pop("earlier_classes")
        return {
            "list of metrics": [request.label for request in entries],
            "definition of those": entries,
            "set of functions": self._requests.functions,
            "list of classes": classes.index.tolist() if isinstance(classes, Scale) else None,
            **keywords,
        }

    def _no_rows(self) -> tuple[ResultLayout, Sums]:
        classes, entries = self._keywords.classes, self._requests.entries
        most = max(np.max(x.sizes or 4) if x.metric.default_size is None else 4 for x in entries)
        most = 2 if any(value == "binary" for x in entries for _, value in x.choices) else most
        nothing = np.empty((0, classes.size if isinstance(classes, Scale) else most))
        of_sets = needs_of(entries).sets or "sets" in (
            self._keywords.target_kind,
            self._keywords.pred_kind,
        )
        kind = "sets" if of_sets else "counts"
        keywords = self._keywords._replace(
            target_kind=kind, pred_kind=kind, class_dim=None, dim=None, ignore_index=None
        )
        inputs = read_call(_NAMES, nothing, nothing, self._requests, keywords)
        plan = plan_for(inputs, self._requests, keywords)
        return plan.layout, plan.sums()


def _is_empty(x: object) -> bool:
    if (shape := getattr(x, "shape", None)) is None:
        return isinstance(x, Sized) and not len(x)
    return 0 in shape[:-1] or shape == (0,)
