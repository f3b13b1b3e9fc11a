"""A three-way merge of a job's settings and examples, for drafts and for taking back an older revision."""

import tomllib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from partsight.jobs import settings
from partsight.jobs.snapshot import Contents
from partsight.tasks.base import Example


@dataclass(frozen=True)
class Merge:
    """The settings and examples that two changes make together."""

    settings: str
    examples: tuple[Example, ...]
    has_conflict: bool  # both changed the same key, task or example


def merge(base: Contents, earlier: Contents, later: Contents) -> Merge:
    """Return what two changes of `base` make together. Where they clash the later one stands.

    A task that either has removed stays removed. Raise if the settings do not fit together.
    """
    text, settings_clash = _merge_settings(base, earlier, later)
    sides = [
        {(example.task, example.image): example for example in side.examples}
        for side in (base, earlier, later)
    ]
    examples, examples_clash = _merge_tables(*sides)
    kinds, kept = {name: task.kind for name, task in settings.parse(text).tasks.items()}, []
    for key, example in examples.items():
        # A task that has been replaced by one of another kind cannot use the old one's examples.
        owner = later if sides[2].get(key) == example else earlier
        if kinds.get(example.task) == owner.settings.tasks[example.task].kind:
            kept.append(example)
    has_conflict = settings_clash or examples_clash or len(kept) < len(examples)
    return Merge(text, tuple(sorted(kept, key=lambda example: example.id)), has_conflict)


def _merge_tables(base: Mapping, earlier: Mapping, later: Mapping) -> tuple[dict[Any, Any], bool]:
    merged, clash = {}, False
    for key in {**earlier, **later}:
        old, first, second = base.get(key), earlier.get(key), later.get(key)
        clash |= old != first != second != old
        if (value := first if second == old else second) is not None:
            merged[key] = value
    return merged, clash


def _merge_settings(base: Contents, earlier: Contents, later: Contents) -> tuple[str, bool]:
    old_text, text, later_text = (side.revision.settings for side in (base, earlier, later))
    if old_text in (text, later_text):
        return later_text if text == old_text else text, False
    old, first, second = map(_tables, (base, earlier, later))
    whole, clash = _merge_tables(old, first, second)[0], False
    for name in {**first, **second}:
        wanted: dict[Any, Any] | None
        tables = [side.get(name) for side in (old, first, second)]
        if name is None or len({(table or {}).get("kind") for table in tables}) == 1:
            wanted, keys_clash = _merge_tables(old[name], first[name], second[name])
        else:  # one of them has added, removed or replaced it
            wanted = whole.get(name) if name in first or name not in old else None
            keys_clash = tables[0] != tables[1] != tables[2] != tables[0]
        clash |= keys_clash
        if wanted is None and name in first:
            text = settings.changed(text, name, None)
        elif wanted is not None:
            was, values = _keys(first.get(name, {})), _keys(wanted)
            differing = {(key,): values.get(key) for key in was | values if values.get(key) != was.get(key)}
            text = settings.changed(text, name, differing)
    return text, clash


def _tables(contents: Contents) -> dict[str | None, dict[Hashable, Any]]:
    """Return each task's keys, and under None the job's. Keys that exclude each other count as one."""
    top = tomllib.loads(contents.revision.settings)
    tables: dict[str | None, dict[Hashable, Any]] = top.pop("tasks", {})
    for name, task in contents.settings.tasks.items():
        if chosen := {key: tables[name].pop(key) for key in task.alternatives if key in tables[name]}:
            tables[name][None] = chosen
    return tables | {None: dict(top.items())}


def _keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key} | table.get(None, {})
