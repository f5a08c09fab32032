"""A scikit-learn scorer that also tells its function what the estimator calls its classes."""

from sklearn.metrics._scorer import _Scorer


class ClassAwareScorer(_Scorer):  # type: ignore[misc]
    """Only a subclass has weights routed to it, and shares predictions with other scorers."""

    def _score(self, caller: object, estimator: object, *data: object, **options: object) -> float:
        fitted = getattr(estimator, "classes_", None)
        return super()._score(caller, estimator, *data, fitted_classes=fitted, **options)
