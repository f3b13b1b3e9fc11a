"""Dealing a job's examples into folds, and the job as it would be without one of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from partsight.jobs import settings
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.tasks.labels import superclass


def deal(labels: Sequence[Sequence[str]], parts: np.ndarray, folds: int, keep_lone: bool) -> np.ndarray:
    """Return each image's fold, given the labels of its examples and the number of its part or tray.

    A part stays in one fold, and labels are spread evenly. With `keep_lone`, a class's only part gets -1.
    """
    members, parts_of = defaultdict[int, list[str]](list), defaultdict(set)
    for own, part in zip(labels, parts.tolist(), strict=True):
        members[part] += own
        for label in own:
            parts_of[superclass(label)].add(part)
    lone = {
        part for own_parts in parts_of.values() if keep_lone and len(own_parts) == 1 for part in own_parts
    }
    fold_of, dealt = np.full(len(labels), -1), Counter[tuple[int, str]]()
    for part in sorted(members.keys() - lone, key=lambda part: (-len(members[part]), part)):
        label = min(members[part], key=lambda label: len(parts_of[superclass(label)]))  # a tray's rarest
        levels = label, f"{superclass(label)}/", "/"
        fold = min(range(min(folds, len(members))), key=lambda fold: [dealt[fold, level] for level in levels])
        fold_of[parts == part] = fold
        dealt.update({(fold, level): len(members[part]) for level in levels})
    return fold_of


def without(snapshot: Snapshot, held_out: Collection[int], view: str) -> Contents:
    """Return the job less some examples, with its automatic choices kept as they are deployed.

    An example shows one view, so the tasks of other views are left out, and any conditions on them.
    """
    revision = snapshot.contents.revision
    text = revision.settings
    kept = [name for name, step in snapshot.tasks.items() if step.settings.view_name == view]
    for name, step in snapshot.tasks.items():
        values = dict[object, object](step.task.chosen_settings().items())
        values |= {("when", other): None for other in step.settings.when if other not in kept}
        if step.route and step.route.route == "learner":
            values["rule"] = None
        text = settings.changed(text, name, values if name in kept else None)
    # Without their trials, the examples that are left cannot earn a hand-over that the job has not.
    examples = (
        replace(example, tried=False)
        for example in snapshot.contents.examples
        if example.id not in held_out and example.task in kept
    )
    return Contents(replace(revision, settings=text), tuple(examples))
