"""Every computing function on input large enough to go parallel, for tests of hosts."""

import hashlib

import numpy as np

import numldl


def results(wrap=np.asarray):
    X, D = (x.values for x in numldl.make_ldl(70_000, random_state=0))
    X, P, wide, D = wrap(X), wrap(D[::-1]), wrap(D[:69_000].reshape(-1, 300) / 100), wrap(D)
    table = numldl.score(D, P, reduction=None)
    y = D.argmax(1)
    return [
        numldl.score(D, P),
        numldl.kendall(wide, wide[::-1]),
        numldl.confusion_matrix(y, P),
        numldl.summarize(table),
        numldl.pairwise_euclidean(X[:500]),
        numldl.pairwise_cosine(X[:500]),
        numldl.pairwise_scores(D[:300]),
        numldl.proj(X),
        numldl.binaryzation(D),
        numldl.soft_thresholding(X, 0.1),
        numldl.solvel21(X, 0.1),
        numldl.svt(X, 0.1),
        numldl.emphasize(D, random_state=0),
        numldl.random_missing(D, weighted=True, random_state=0)[0],
        numldl.soften(y, numldl.get_beta_soft_labels(3)),
        numldl.get_geometric_soft_labels(400),
        numldl.get_triangular_soft_labels(1100),
    ]


def digest(_=None):
    return hashlib.sha256(b"".join(result.values.tobytes() for result in results())).hexdigest()


def local_cluster(threads):
    from distributed import LocalCluster

    # Even without a dashboard the scheduler serves HTTP, by default on every interface.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=2,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=http,
    )
