"""The search of one frame for several parts, which may touch or overlap.

Each part that is found explains some of the frame's edges. The next is sought in what is left, as it
would be if it were alone, so the time follows the parts that are there and not the number asked for.
"""

import numpy as np

from partsight.sense.pattern.cells import unexplained
from partsight.sense.pattern.descent import QUICK, THOROUGH
from partsight.sense.pattern.disambiguation import Candidate, is_own_part
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pattern.search import Search

_VOTES_A_PLACE = 8
_MOST_MISSES = 2  # in a row, before the votes are no longer taken in their own order
_NEW = 0.5  # of its evidence, that a pose must have from edges that no part explains
_WEAK = 0.75  # of the best score; such a fit may be pieced together from its neighbours' edges


def search(model: PatternModel, pyramid: list[np.ndarray], count: int, limit: float) -> list[Candidate]:
    """Return up to `count` places, best first. If too few reach the limit, the best miss comes last."""
    if count == 1:
        return [place] if (place := Search(model, pyramid, limit).best()) else []
    frame = Search(model, pyramid, limit, crowd=True)
    found, miss = _separate(frame, _plain_copies(frame, count)), None
    while len(found) < count:
        places, miss = _further_copies(frame, found)
        known, found = len(found), _separate(frame, found + places)
        if len(found) <= known:
            break
    return [*found, *filter(None, [miss])][:count]


def _plain_copies(frame: Search, count: int) -> list[Candidate]:
    """Return the places of the highest votes, for as long as they leave no doubt."""
    votes, overlaps = frame.votes, frame.model.metric.overlaps
    found: list[Candidate] = []
    misses = 0
    while len(votes) and len(found) < count and misses < _MOST_MISSES:
        here = overlaps(votes, votes[0])
        poses = frame.follow(votes[here][:_VOTES_A_PLACE], QUICK)
        is_hopeful = frame.model.whole.score(frame.pyramid, poses).max(initial=0) > _WEAK * frame.limit
        place = frame.settle(poses, last_try=False) if is_hopeful else None
        if place and frame.is_safe(place):
            found.append(place)
            here |= overlaps(votes, place.pose)
        votes, misses = votes[~here], 0 if frame.is_safe(place) else misses + 1
    return found


def _further_copies(frame: Search, found: list[Candidate]) -> tuple[list[Candidate], Candidate | None]:
    """Search thoroughly what `found` leaves. Return the places that reach the limit, and the best other."""
    model, parts = frame.model, _poses(found)
    tried = frame.room(QUICK, parts)
    poses = frame.follow(frame.votes[:tried], QUICK, parts)
    if not (is_bare := frame.is_bare(parts)):
        further = frame.follow(frame.votes[tried : tried + THOROUGH.proposals], QUICK, parts)
        poses = np.vstack([poses, further, frame.retry(parts)])
    correlations = model.whole.fit(frame.pyramid, poses)[1]
    own = model.whole.evidence(unexplained(correlations, model.explained(model.whole, poses, parts)))
    is_new = own > _NEW * model.whole.evidence(correlations)
    poses = poses[is_new][np.argsort(-own[is_new], kind="stable")]
    places: list[Candidate] = []
    miss = None
    while len(poses):
        here = model.metric.overlaps(poses, poses[0])
        is_owed = not (miss or (is_bare and found))  # the best of the rest gets a full trial, as if alone
        is_hopeful = is_owed or is_own_part(model, frame.pyramid, poses[0], parts, _WEAK * frame.limit)
        if is_hopeful and (place := frame.settle(poses[here], last_try=True)):
            here |= model.metric.overlaps(poses, place.pose)
            # A pattern that runs on fits all along itself, so its unclear places are not so many parts.
            if place.score >= frame.limit and (place.clear or not model.similarity.runs_on):
                places.append(place)
            else:
                miss = miss or place
        poses = poses[~here] if is_hopeful else poses[1:]
    return places, miss


def _separate(frame: Search, places: list[Candidate]) -> list[Candidate]:
    """Return the places best first, less those that only fit to the edges of better ones."""
    model = frame.model
    kept: list[Candidate] = []
    for place in sorted(places, key=lambda place: -place.score):
        parts = _poses(kept)
        overlaps = model.metric.overlaps(parts, place.pose).any()
        if overlaps and model.similarity.runs_on:
            continue
        if overlaps or (kept and place.score < _WEAK * kept[0].score):
            # The credit for its broad shape stands only where it leaves a safe margin.
            support = model.whole.support(frame.pyramid, place.pose, model.is_round)
            credit = place.score - support if frame.is_safe(place) and not overlaps else 0.0
            if not is_own_part(model, frame.pyramid, place.pose, parts, frame.limit - credit):
                continue
        kept.append(place)
    return kept


def _poses(places: list[Candidate]) -> np.ndarray:
    return np.reshape([place.pose for place in places], (-1, 2)).astype(complex)
