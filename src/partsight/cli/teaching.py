"""The commands that change a job."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from unicodedata import normalize

import typer

from partsight.cli.terminal import JobPath, TaskName, change_job, option, parse_box, parse_passing
from partsight.errors import JobError

if TYPE_CHECKING:
    from partsight.jobs.job import Job
    from partsight.jobs.lessons import Item, Lesson
    from partsight.tasks.base import Example


def teach(
    job: JobPath,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Images, folders of them, or exports of labelling tools."),
    ],
    task: TaskName = None,
    kind: Annotated[
        str | None, option("--kind", "KIND", "defects, classify, locate, measure, count or code.")
    ] = None,
    label: Annotated[str | None, option("--label", "LABEL", "The label of all these images.")] = None,
    boxes: Annotated[
        list[str] | None,
        option("--box", "[NAME=]X,Y,W,H", "A defect, a thing to count or a pattern. Repeatable."),
    ] = None,
    polygons: Annotated[
        list[str] | None, option("--polygon", "[NAME=]X,Y,X,Y,...", "A defect's outline. Repeatable.")
    ] = None,
    views: Annotated[
        list[str] | None, option("--view", "NAME", "The camera's view that the images show. Repeatable.")
    ] = None,
    place: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Teach only the part at this place of a tray.")
    ] = None,
    passing: Annotated[
        list[str] | None, option("--pass", "LABEL|all", "A label that passes. Repeatable.")
    ] = None,
    bins: Annotated[
        list[str] | None, option("--bin", "LABEL=N", "A label's sorting bin. Repeatable.")
    ] = None,
    false_rejects: Annotated[
        float | None, option("--false-rejects", "RATE", "Good parts to reject; default 0.05.")
    ] = None,
    ignore: Annotated[
        list[str] | None, option("--ignore", "X,Y,W,H", "A region to ignore. Repeatable.")
    ] = None,
    smallest_defect: Annotated[
        float | None, option("--smallest-defect", "PX", "Tile large images to keep this.")
    ] = None,
    preset: Annotated[str | None, option("--preset", "fast", "Trade some accuracy for speed.")] = None,
    features: Annotated[str | None, option("--features", "NAME", "Other features than the default.")] = None,
    learner: Annotated[str | None, option("--learner", "NAME", "Another learner than the default.")] = None,
    keys: Annotated[
        list[str] | None, option("--set", "KEY=VALUE", "Any other key of the task. Repeatable.")
    ] = None,
) -> None:
    """Teach a job, making it if need be. A folder's subfolders are its labels."""
    from partsight.jobs.importers.dataset import read_dataset
    from partsight.jobs.items import Item
    from partsight.jobs.teaching.regions import parse_region
    from partsight.tasks.kinds import KINDS, known_kind
    from partsight.tasks.labels import clean_name

    regions = [parse_region(text, False) for text in boxes or []]
    regions += [parse_region(text, True) for text in polygons or []]
    dataset = read_dataset(paths, label)
    items = dataset.items
    if regions:
        items = [Item(item.image, item.label, regions=regions) for item in items]
    items = [replace(item, part=place - 1) for item in items] if place else items
    needs_no_label = job.exists() or (kind and not KINDS[known_kind(kind)].Settings.label_is_given)
    if not (needs_no_label or any(region.label for region in regions)):
        dataset.require_labels()
    options = {
        "passing": parse_passing(passing),
        "bins": {clean_name(name): number for name, number in map(_parse_bin, bins)} if bins else None,
        "false_rejects": false_rejects,
        "ignore": [parse_box(box, "--ignore") for box in ignore] if ignore else None,
        "smallest_defect": smallest_defect,
        "preset": preset,
        "features": features,
        "learner": learner,
    }
    settings: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    settings |= dict(map(_parse_setting, keys or []))
    kind = settings.pop("kind", kind)
    for note in dataset.notes:
        typer.echo(note)
    views = views or ([settings.pop("view")] if settings.get("view") else [])

    def lessons(opened: "Job") -> Iterator["Lesson"]:
        for view, own in _by_view(opened, items, views, task).items():
            keys = settings | {"view": view} if view else settings
            yield opened.teach_all(own, task=task, kind=kind, **keys)

    change_job(job, lessons, create=True)


def _by_view(job: "Job", items: "list[Item]", named: list[str], task: str | None) -> "dict[str, list[Item]]":
    """Return the items for each view that is named, or else that the job or the task has."""
    from partsight.jobs.importers.views import items_by_view
    from partsight.jobs.teaching.teach import known_view

    tasks = job.contents.settings.tasks
    own = [tasks[task]] if task and task in tasks else tasks.values()
    views = list(dict.fromkeys(map(known_view, named or [one.view for one in own if one.view])))
    if task and len(named) > 1:
        raise JobError("A task judges one view, so leave out --task, or give one --view.")
    if not views or (not named and not all(one.view for one in own)):
        return {"": items}
    return items_by_view(items, views)


def undo(
    job: JobPath,
    to: Annotated[int | None, option("--to", "REVISION", "Go back to this revision instead.")] = None,
) -> None:
    """Take back the last change. Repeat it to go further back."""
    change_job(job, lambda opened: opened.undo(to))


def forget(
    job: JobPath,
    examples: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EXAMPLE]...",
            help="Images or folders that were taught, or numbers from `show --examples`.",
        ),
    ] = None,
    label: Annotated[str | None, option("--label", "LABEL", "Every example with this label.")] = None,
    task: TaskName = None,
    self_taught: Annotated[
        bool, typer.Option("--self-taught", help="All that the job taught itself.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="The whole task.")] = False,
    region: Annotated[int | None, option("--region", "N", "Only this region of one example.")] = None,
) -> None:
    """Remove examples, a region, a label or a task. `undo` brings them back."""
    if sum(map(bool, (examples, label, self_taught, everything))) != 1:
        raise JobError("Say what to forget: some examples, --label LABEL, --self-taught or --all.")
    if region is not None:
        change_job(
            job, lambda opened: opened.forget_region(_choose_one(opened, examples or [], task), region)
        )
    elif self_taught:
        change_job(job, lambda opened: opened.forget_self_taught())
    elif everything:
        change_job(job, lambda opened: opened.forget_task(task))
    else:
        change_job(job, lambda opened: opened.forget(*_choose(opened, examples or [], label, task)))


def rename(
    job: JobPath,
    example: Annotated[
        str, typer.Argument(metavar="EXAMPLE", help="An image that was taught, or its number.")
    ],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new name.")],
    region: Annotated[int, option("--region", "N", "The region's number in `show --examples`.")],
    task: TaskName = None,
) -> None:
    """Give one region of an example another name."""
    change_job(job, lambda opened: opened.rename_region(_choose_one(opened, [example], task), region, name))


def set_(
    job: JobPath,
    pairs: Annotated[
        list[str], typer.Argument(metavar="KEY=VALUE...", help="Keys of job.toml; `KEY=` restores a default.")
    ],
    task: TaskName = None,
) -> None:
    """Change a task's settings."""
    change_job(job, lambda opened: opened.configure(task, **dict(map(_parse_setting, pairs))))


def _choose_one(job: "Job", names: list[str], task: str | None) -> "Example":
    if len(chosen := _choose(job, names, None, task) if names else []) != 1:
        raise JobError("--region goes with one example. `partsight show JOB --examples` gives its number.")
    return chosen[0]


def _choose(job: "Job", names: list[str], label: str | None, task: str | None) -> "list[Example]":
    from partsight.jobs.importers.folders import find_images
    from partsight.jobs.lessons import pixel_hashes
    from partsight.tasks.labels import clean_name, superclass

    pool = [example for example in job.examples if task in (None, example.task)]
    chosen = []
    for name in names or [clean_name(label or "")]:
        if label:
            spelled = {task: job.contents.spelling(task)(name) for task in job.contents.settings.tasks}
            matches = [
                example
                for example in pool
                if spelled[example.task] in (example.label, superclass(example.label))
            ]
        elif name.lstrip("#").isdecimal():
            matches = [example for example in pool if example.id == int(name.lstrip("#"))]
        elif Path(name).exists():
            hashes = {digest for path in find_images([Path(name)]) for digest in pixel_hashes(path)}
            matches = [example for example in pool if example.pixel_hash in hashes]
        else:
            matches = [
                example for example in pool if normalize("NFC", example.name) == normalize("NFC", name)
            ]
            if len({match.pixel_hash for match in matches}) > 1:
                raise JobError(
                    f"Several examples are called {name}; give a number: {', '.join(map(str, matches))}."
                )
        if not matches:
            raise JobError(f"No example matches {name!r}. `partsight show JOB --examples` lists them.")
        chosen += matches
    return chosen


def _parse_bin(text: str) -> tuple[str, int]:
    label, _, number = text.rpartition("=")
    if not label or not number.isdecimal():
        raise typer.BadParameter(f"{text!r} is not LABEL=N", param_hint="--bin")
    return label, int(number)


def _parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or key in ("task", "by", "part", "strict", "items", "self"):
        raise typer.BadParameter(f"{text!r} is not KEY=VALUE with a key of job.toml")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value or None  # a bare word, as in framing=off
