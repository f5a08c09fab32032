"""Cases for what classifiers and language models give: logits, half floats and labels."""

from functools import partial

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

import numldl

from . import peers
from .scoring import ENTRIES, draw_width, pair
from .timing import faster, race, within

LOGITS = {"target_kind": "logits", "pred_kind": "logits"}


def _kl(a, b):
    p, q = a.float().log_softmax(1), b.float().log_softmax(1)
    return (p.exp() * (p - q)).sum(1).mean()


def _kl_and_tops(a, b):
    shared = a.topk(5).indices[:, :, None] == b.topk(5).indices[:, None]
    return _kl(a, b), (a.argmax(1) != b.argmax(1)).float().mean(), shared.sum() / (5 * len(a))


def language_models(rng):
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for width in (50_257, draw_width(rng, 30_000, 200_000)):
            teacher = 3 * rng.standard_normal((13_000_000 // width, width), np.float32)
            student = teacher + 0.3 * rng.standard_normal(teacher.shape, np.float32)
            sides = [torch.from_numpy(x).to(dtype) for x in (teacher, student)]
            for claim, metrics, line, target in (
                ("KL of logits", "kl_divergence", _kl, 3),
                (
                    "KL and top classes",
                    ["kl_divergence", "zero_one_loss", "top_k@5"],
                    _kl_and_tops,
                    5,
                ),
            ):
                calls = {"torch.compile": peers.compiled_call(line, *sides)}
                times = race(numldl=partial(numldl.score, *sides, metrics, **LOGITS), **calls)
                case = f"{len(teacher)} x {width}, {str(dtype).removeprefix('torch.')}"
                yield faster(f"{claim}: torch.compile", case, times, target)


def _top_5(y, z):
    return (z.topk(5).indices == y[:, None]).any(1).float().mean()


def _argmax_accuracy(y, P):
    return (P.argmax(1) == y).mean()


def labels_and_logits(rng):
    for width in (*(draw_width(rng, *band) for band in ((2, 15), (16, 200))), 1000, 50_257):
        Z = 3 * rng.standard_normal((ENTRIES // width, width), np.float32)
        y, case = rng.integers(width, size=len(Z)), f"{width} classes"
        tensors = torch.from_numpy(y), torch.from_numpy(Z)
        times = race(
            numldl=partial(numldl.cross_entropy, y, Z, pred_kind="logits"),
            torch=partial(F.cross_entropy, *tensors[::-1]),
        )
        yield faster("cross-entropy of labels: F.cross_entropy", case, times, 2.5)
        if width < 1000:
            continue
        times = race(
            numldl=partial(numldl.score, y, Z, "top_k@5", pred_kind="logits"),
            torch=partial(_top_5, *tensors),
        )
        yield faster("top_k@5 of labels: torch.topk", case, times, 2)
        for kind, P in (("logits", Z), ("probabilities", tensors[1].softmax(1).numpy())):
            times = race(
                numldl=partial(numldl.accuracy, y, P, pred_kind=kind),
                NumPy=partial(_argmax_accuracy, y, P),
                read=peers.read_call(*np.split(P.ravel()[: P.size // 2 * 2], 2)),
            )
            yield faster("accuracy on wide rows: argmax", f"{case}, {kind}", times, 1, ["NumPy"])
            yield within("accuracy on wide rows: reading", f"{case}, {kind}", times, 1.2, "read")


def _factorise(*sides):
    return [pd.factorize(x) for x in sides]


def label_containers(rng):
    names = np.array([f"class {i}" for i in range(draw_width(rng, 3, 100))], object)
    codes = rng.integers(len(names), size=(2, 3_000_000))
    categories = [pd.Series(pd.Categorical.from_codes(x, names)) for x in codes]
    times = race(
        numldl=partial(numldl.f1_score, *categories), integers=partial(numldl.f1_score, *codes)
    )
    yield within("categoricals: integers", f"{len(names)} classes", times, 1.5, "integers")
    for case, text in {
        "objects": list(names[codes]),
        "fixed width": list(names.astype(str)[codes]),
        "Arrow strings": [pd.Series(x, dtype="string[pyarrow]") for x in names[codes]],
    }.items():
        times = race(numldl=partial(numldl.f1_score, *text), pandas=partial(_factorise, *text))
        yield within("text labels: factorising them", case, times, 1, "pandas")


def shuffled_frames(rng):
    for width in (draw_width(rng, 4, 15), draw_width(rng, 16, 200)):
        for order, case in (("C", "row-major"), ("F", "column-major")):
            D, P = pair(rng, width)
            index, rows = pd.Index(3 * rng.permutation(len(D))), rng.permutation(len(D))
            target, aligned, shuffled = (
                pd.DataFrame(np.asarray(x, order=order), labels, copy=False)
                for x, labels in ((D, index), (P, index), (P[rows], index[rows]))
            )
            times = race(
                numldl=partial(numldl.score, target, shuffled),
                aligned=partial(numldl.score, target, aligned),
                lookup=partial(shuffled.index.get_indexer, index),
            )
            times["numldl"] -= times["lookup"]
            claim = "shuffled DataFrames, less the lookup: aligned ones"
            yield within(claim, f"{width} classes, {case}", times, 1.5, "aligned")


SECTIONS = [language_models, labels_and_logits, label_containers, shuffled_frames]
