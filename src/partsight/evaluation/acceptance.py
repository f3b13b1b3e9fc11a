"""An acceptance criterion: the most escapes and false rejects that a job may show."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from partsight.errors import JobError
from partsight.evaluation.metrics import Rate, SortingRates

_RATES = {"escapes": "false_accept", "false_rejects": "false_reject"}


class Check(NamedTuple):
    """One rate of the criterion, beside what was measured."""

    name: str
    most: Fraction
    measured: Rate

    @property
    def is_met(self) -> bool:
        """A rate that no part has tested is not met."""
        return bool(self.measured.total) and self.measured.count <= self.most * self.measured.total

    @property
    def is_proven(self) -> bool:
        """Whether the whole 95% interval meets it too."""
        return self.measured.interval[1] <= self.most

    @property
    def criterion(self) -> str:
        return f"{self.name.replace('_', ' ')} at most {float(100 * self.most):g}%"

    @property
    def outcome(self) -> str:
        if not self.measured.total:
            return "not met: there were no such parts"
        if self.is_met and not self.is_proven:
            return f"met, though so few parts still allow {self.measured.interval[1]:.1%}"
        return "met" if self.is_met else "not met"


def parse_criterion(text: str) -> dict[str, Fraction]:
    """Read `escapes=2%,false_rejects=0.05`."""
    criterion = {}
    for pair in text.split(","):
        name, _, value = (part.strip() for part in pair.partition("="))
        name = name.casefold().replace("-", "_")
        try:
            most = Fraction(str(float(value.removesuffix("%")))) / (100 if value.endswith("%") else 1)
        except ValueError:
            most = Fraction(-1)
        # A bare 1 is more likely meant as 1% than as all parts.
        if name not in _RATES or name in criterion or not (0 <= most < 1 or value == "100%"):
            raise JobError(f"{pair.strip()!r} is no criterion. Write --accept escapes=2%,false_rejects=5%.")
        criterion[name] = most
    return criterion


def checks(criterion: Mapping[str, Fraction], rates: SortingRates) -> list[Check]:
    """Return a check for each rate that the criterion names."""
    return [Check(name, most, getattr(rates, _RATES[name])) for name, most in criterion.items()]
