"""The losses that a model can minimise. Each object holds all that the rest of Colonnade needs to know about one."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from optimizer.arrays import Floats


class Loss(ABC):
    """A function of a row's target y and its score s, which a link function ties to the expected value of y."""

    name: ClassVar[str]
    classifies: ClassVar[bool]
    """Whether each target must be the indicator of a class. Its scores are log-odds, and are judged by their AUC."""
    quadratic: ClassVar[bool]
    """Whether cross products alone determine a linear fit. If not, fitting takes passes over the rows."""
    threshold: ClassVar[float]
    """The score from which a row is predicted to be of the target's class."""
    weakest_l2: ClassVar[float]
    """The lowest ridge penalty that is worth trying, times the number of rows."""

    @abstractmethod
    def expected_value(self, scores: Floats) -> Floats:
        """The inverse of the link function."""

    @abstractmethod
    def units(self, mean: float, scale: float) -> tuple[float, float]:
        """The offset and the factor that turn a fitted score into a user's, for a target with this mean and scale."""

    @abstractmethod
    def constant_score(self, mean: float) -> float:
        """The fitted score of a model with no features, for a target with this mean."""


class SquaredLoss(Loss):
    """½·(y − s)², with the identity link. Models are fitted to the standardised target."""

    name, classifies, quadratic, threshold, weakest_l2 = "squared", False, True, 0.5, 1e-3

    def expected_value(self, scores: Floats) -> Floats:
        return scores

    def units(self, mean: float, scale: float) -> tuple[float, float]:
        return mean, scale

    def constant_score(self, mean: float) -> float:
        return 0.0


class LogisticLoss(Loss):
    """log(1 + exp(s)) − y·s, with the logit link."""

    name, classifies, quadratic, threshold, weakest_l2 = "logistic", True, False, 0.0, 1.0

    def expected_value(self, scores: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -scores))

    def units(self, mean: float, scale: float) -> tuple[float, float]:
        return 0.0, 1.0

    def constant_score(self, mean: float) -> float:
        return np.log(mean / (1 - mean))


SQUARED, LOGISTIC = SquaredLoss(), LogisticLoss()
LOSSES = {loss.name: loss for loss in (SQUARED, LOGISTIC)}
