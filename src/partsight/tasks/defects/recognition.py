"""Knowing a taught defect again: linear filters for each kind, and one kernel discriminant for them all."""

import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.cells import Cells
from partsight.learn.patches.discriminant import Discriminant, Fit
from partsight.learn.patches.filters import Clutter, Sighted, fit_filters, peak
from partsight.learn.patches.memory import Matches, Probes
from partsight.tasks.defects.knowledge import HeldOut, Knowledge

_MOST_HELD_OUT = 32  # images; each costs every lesson some time
_SHARE = 0.4  # of the job's false rejects, for the filters and again for the discriminant
_LEAST_CANDIDATES = 64  # cells for the discriminant, which otherwise sees the most novel fifth
_LEAST_EVIDENCE, _LEAST_SPREAD = 0.02, 0.15
_LEAST_KINSHIP = 0.2  # the cosine at which a region takes a taught defect's name


class Recogniser:
    """An excess is a multiple of a limit: over 1, a cell looks more like a defect than good ones do."""

    def __init__(self, known: Knowledge, clutter: Clutter, false_rejects: float) -> None:
        self._known, self._clutter = known, clutter
        self._defects = _sighted(known)
        self._directions = clutter.unit(np.stack([each.direction for each in self._defects]))
        self.held_out = np.arange(len(known.held_out))[:: -(-len(known.held_out) // _MOST_HELD_OUT)]
        rows = known.by_held_out_image(np.arange(len(known.good_probes)))
        images = [(known.held_out[each], known.good_probes[rows[each]]) for each in self.held_out]
        goods = [(image.group, known.paired(each.cells, each.matches)) for image, each in images]
        rate = _SHARE * false_rejects
        self._filters, self.held_out_excess = fit_filters(clutter, self._defects, goods, rate)
        self._discriminant: Discriminant | None = None
        if (branch := known.basis.encoding.plain_branch) is not None:
            self._fit_discriminant(branch, images, rate)

    def excess(self, cells: Cells, matches: Matches, novelty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each cell of an image; and the cells' values, to name regions by."""
        paired = self._known.paired(cells, matches)
        excess = self._filters.excess(paired)
        if self._discriminant:
            excess = np.maximum(excess, _evidence(self._discriminant, cells, novelty, len(novelty)))
        return excess, paired.values

    def name(self, values: np.ndarray) -> str | None:
        """The taught defect that these cells are most like."""
        kinship = self._directions @ self._clutter.filters(values.mean(axis=0)[None])[0]
        return self._defects[kinship.argmax()].label if kinship.max() > _LEAST_KINSHIP else None

    def unconfirmed(self) -> list[str]:
        """The images of taught defects that no filter catches, or whose shaken copies none does."""
        pairs = zip(self._known.defects, self._defects, strict=True)
        return [defect.image for defect, each in pairs if self._filters.least_excess(each) <= 1]

    def _fit_discriminant(self, branch: int, images: list[tuple[HeldOut, Probes]], rate: float) -> None:
        known = self._known
        learned = np.concatenate(
            [np.arange(sum(each.counts)) < sum(each.counts[:2]) for each in known.defects]
        )
        fit = Fit(branch, known.defect_probes.cells[learned], known.memory.cells, known.memory.groups)

        def strongest(image: HeldOut, probes: Probes) -> float:
            novelty = known.novelty(probes.matches.distances)
            return _evidence(fit.without(image.group), probes.cells, novelty, image.novelty.size).max()

        peaks = np.array([strongest(*each) for each in images])
        limit = float(upper_limit(np.maximum(peaks, _LEAST_EVIDENCE), rate, _LEAST_SPREAD))
        self._discriminant = fit.whole.scaled(1 / limit)
        self.held_out_excess = np.maximum(self.held_out_excess, peaks / limit)


def _sighted(known: Knowledge) -> list[Sighted]:
    paired, start = known.paired(known.defect_probes.cells, known.defect_probes.matches), 0
    found = []
    for each in known.defects:
        copy, check, end = start + np.cumsum(each.counts)
        checks = paired.rows(slice(start, copy)), paired.rows(slice(check, end))
        found.append(Sighted(each.label, paired.values[start:check].mean(axis=0), checks))
        start = end
    return found


def _evidence(discriminant: Discriminant, cells: Cells, novelty: np.ndarray, in_image: int) -> np.ndarray:
    """A cell that was taught as good has no novelty and so no evidence, which lets corrections hold."""
    rows = np.argsort(-novelty, kind="stable")[: max(_LEAST_CANDIDATES, in_image // 5)]
    evidence = np.zeros(len(cells))
    evidence[rows] = discriminant.responses(cells, rows) * novelty[rows] ** 2
    return np.minimum(evidence, peak(evidence))
