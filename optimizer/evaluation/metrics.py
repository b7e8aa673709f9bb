"""The record of how good a model is on some rows."""

import math
from typing import Any, Literal

Z = 1.96
"""The number of standard errors in half of a 95% interval."""


class Metrics(dict[str, float]):
    """A model's scores, as attributes (`test.auc`) and by their keys in the JSON (`test["auc"]`).

    The main metric is the AUC for classes, and the RMSE for numbers. An attribute that does not apply is None.
    """

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve. With many classes, it is the mean over one-against-the-rest models."""
        return self.get("auc")

    @property
    def log_loss(self) -> float | None:
        return self.get("log_loss")

    @property
    def accuracy(self) -> float | None:
        return self.get("accuracy")

    @property
    def rmse(self) -> float | None:
        return self.get("rmse")

    @property
    def mae(self) -> float | None:
        return self.get("mae")

    @property
    def standard_error(self) -> float:
        """Of the main metric."""
        return self["standard_error"]

    @property
    def low(self) -> float:
        """The lower end of the main metric's 95% interval."""
        return self["low"]

    @property
    def high(self) -> float:
        """The upper end of the main metric's 95% interval."""
        return self["high"]

    @property
    def name(self) -> Literal["auc", "rmse"]:
        """Which metric is the main one."""
        return "rmse" if self.auc is None else "auc"

    @property
    def value(self) -> float:
        """The main metric."""
        return self[self.name]

    @property
    def higher_is_better(self) -> bool:
        return self.name == "auc"

    @property
    def merit(self) -> float:
        """The main metric, with the sign that makes more better."""
        return self.value if self.higher_is_better else -self.value

    @property
    def log_likelihood(self) -> float:
        """The mean over the rows, up to a constant. Residuals count as Gaussian, with the variance that they have."""
        return -math.log(max(self.value, 1e-300)) if self.log_loss is None else -self.log_loss

    def gain_over(self, rival: "Metrics") -> float:
        """How much better the main metric is than the rival's."""
        return self.merit - rival.merit

    def differs_clearly_from(self, rival: "Metrics") -> bool:
        """Whether the difference is outside its 95% interval, taking the two errors as independent."""
        return abs(self.gain_over(rival)) > Z * math.hypot(self.standard_error, rival.standard_error)

    def widened(self, design_effect: float) -> "Metrics":
        """For rows that come in groups, whose variance is `design_effect` times that of independent rows."""
        if design_effect == 1:
            return self
        factor, top = design_effect**0.5, 1.0 if self.name == "auc" else math.inf
        low, high = (min(max(self.value + (end - self.value) * factor, 0.0), top) for end in (self.low, self.high))
        return Metrics(self, standard_error=self.standard_error * factor, low=low, high=high)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Lets a stored result be read back with its metrics as this class."""
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, handler(dict[str, float]))
