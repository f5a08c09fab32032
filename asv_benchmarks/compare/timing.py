"""Timing side by side, and judging a ratio against its target."""

import math
import time
from typing import NamedTuple


class Result(NamedTuple):
    claim: str
    case: str
    ratio: float
    target: float  # NaN where there is none
    at_least: bool
    detail: str

    @property
    def margin(self):
        """Above 1, the target is met."""
        return self.ratio / self.target if self.at_least else self.target / self.ratio

    @property
    def missed(self):
        return self.margin < 1


def race(**calls):
    """Each call's best time in seconds. They take turns, so that all meet the same machine."""
    best = dict.fromkeys(calls, math.inf)
    for lap in range(3):
        for name, call in calls.items():
            if lap == 2 and best[name] > 0.5:
                continue
            time.sleep(0.12 if lap else 0)  # until the last one's threads stop spinning
            spent, count = 0, 0
            while spent < 0.03 or (count < 3 and spent < 0.3):
                start = time.perf_counter()
                call()
                took = time.perf_counter() - start
                best[name], spent, count = min(best[name], took), spent + took, count + 1
    return best


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def faster(claim, case, times, target=math.nan, peers=None):
    """numldl's speed-up over the fastest of the peers."""
    peer = min(peers or times.keys() - {"numldl"}, key=times.get)
    return Result(claim, case, times[peer] / times["numldl"], target, True, _detail(times, peer))


def within(claim, case, times, target, reference):
    """numldl's time as a multiple of a reference's."""
    return Result(
        claim, case, times["numldl"] / times[reference], target, False, _detail(times, reference)
    )


def _detail(times, other):
    return f"{duration(times['numldl'])}; {other} {duration(times[other])}"
