"""The running totals of a stream: a `Tally` for each pass over its batches."""

from collections.abc import Hashable

from ..state.layout import ResultLayout, Totals
from .batches import MAIN, Batch
from .tally import Tally, Undo


class Tallies:
    def __init__(self, first: Batch) -> None:
        self.design, self.requests = first.design, first.requests
        clustered = bool(first.design.clusters)
        self.passes: dict[Hashable, Tally] = {
            key: Tally(totals, cells, clustered) for key, (totals, cells) in first.passes.items()
        }

    def add(self, batch: Batch, name: str) -> None:
        """An error or an interrupt leaves all as it was."""
        if batch.design != self.design:
            self._require_alike(batch, name)
        # A pass that some batch cannot make, as for a table of too many classes, is given up.
        shared = {key: self.passes[key] for key in batch.passes if key in self.passes}
        undo: Undo = []
        try:
            for key, tally in shared.items():
                totals, cells = batch.passes[key]
                tally.add(totals, cells, name, undo)
            if not totals.layout.scale.blank:  # a blank batch could not fit them to the classes
                self.requests = batch.requests
            self.passes = shared
        except BaseException:
            for step in reversed(undo):
                step()
            raise

    def as_batch(self) -> Batch:
        """A copy of all that it has."""
        passes = {key: tally.as_batch() for key, tally in self.passes.items()}
        return Batch(passes, self.design, self.requests)

    def total(self) -> Totals:
        return self.passes[MAIN].total()

    def layout(self) -> ResultLayout:
        """That of the caller's requests, in a stream with intervals."""
        key = MAIN if MAIN in self.passes else next(iter(self.passes))
        return self.passes[key].sliced_layout().of(self.requests)

    def _require_alike(self, batch: Batch, name: str) -> None:
        if len(batch.design.clusters) != len(self.design.clusters):
            raise ValueError(
                f"give cluster= for all batches or none, with the same keys, but {name} differs"
            )
        if batch.design.weighted != self.design.weighted:
            raise ValueError(
                f"with intervals, give weights for all batches or none, but {name} differs in that"
            )
