"""The commands that run a station and look after it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from partsight.station.accounts.access import Person
    from partsight.station.release.known_parts import KnownPart
    from partsight.station.release.releases import AddedPart
    from partsight.station.station import Station

_SHORT_HASH = 12

Target = Annotated[
    Path, typer.Argument(metavar="JOB|STATION.toml", help="A job's folder, or a station's settings.")
]


def run(
    target: Target,
    port: Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="The HTTP port.")] = None,
) -> None:
    """Run a station. With only a job, serve the HTTP API and the screen."""
    from partsight.screen.app import add_screen
    from partsight.station.accounts.access import TOKEN_VARIABLE
    from partsight.station.runtime.serving import serve
    from partsight.station.settings import settings_for
    from partsight.station.station import Station

    settings = settings_for(target)
    if port is not None:
        settings = settings.model_copy(update={"http": settings.http.model_copy(update={"port": port})})
    station = Station(settings, master_token=os.environ.get(TOKEN_VARIABLE, "").strip())
    serve(station, typer.echo, add_screen, lambda url: None, _settings_file(target))


def release(
    target: Target,
    job: Annotated[str, typer.Argument(metavar="NAME", help="The job, by its folder's name.")],
    good: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Add known good parts.")] = None,
    bad: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Add known bad parts.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    without_bad_parts: Annotated[
        bool, typer.Option("--without-bad-parts", help="Confirm it for a job that has never met a bad part.")
    ] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take the release back.")] = False,
    list_known: Annotated[bool, typer.Option("--list", help="List the known parts that were added.")] = False,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="Remove a known part, by its name or hash.")
    ] = None,
) -> None:
    """Show how a job does on known parts, and let it drive the gate."""
    if (withdraw or list_known or remove) and (good or bad):
        raise typer.BadParameter("--good and --bad do not go with --withdraw, --list or --remove")
    with _at_rest(target) as (station, engineer):
        if withdraw:
            station.jobs.withdraw(engineer, job)
            typer.echo(f"{job} is no longer released.")
        for part in _named(station.jobs.known(job), remove or []):
            station.jobs.remove_known(engineer, job, part.hash)
            typer.echo(f"Removed {part.name}.")
        for part in station.jobs.known(job) if list_known else ():
            typer.echo(f"{part.hash[:_SHORT_HASH]}  {'good' if part.good else 'bad':<6}{part.name}")
        if withdraw or list_known or remove:
            return
        with station.jobs.reading(job) as opened:
            views = opened.contents.settings.views
        more = [*_known_parts(good or [], True, views), *_known_parts(bad or [], False, views)]
        evidence = station.jobs.evidence(job, more)
        for check in evidence.checks:
            if check.good != (check.verdict == "pass"):
                typer.echo(f"{'good' if check.good else 'BAD'} part, but {check.verdict}: {check.name}")
        typer.echo("\n".join(evidence.summary))
        if station.drafts.has_changes(job):
            typer.echo("Its draft from the Setup page is no part of this release.")
        if not (evidence.objection or yes):
            typer.confirm(f"Let revision {evidence.revision} of {job} drive the gate?", abort=True)
            if not (evidence.has_met_bad_part or without_bad_parts):
                question = "Release it without any bad part? The audit trail will name you."
                without_bad_parts = typer.confirm(question, abort=True)
        station.jobs.release(engineer, job, evidence.revision, more, without_bad_parts)
        typer.echo(f"Released revision {evidence.revision} of {job}.")


def _known_parts(paths: list[Path], good: bool, views: Sequence[str]) -> Iterator["KnownPart"]:
    from partsight.errors import ImageError
    from partsight.images import read_bytes
    from partsight.jobs.importers.folders import find_images
    from partsight.jobs.importers.views import group_by_view
    from partsight.station.release.known_parts import KnownPart

    for files in group_by_view(find_images(paths), views):
        path = next(iter(files.values()))
        try:
            by_view: dict[str, Any] = {view: read_bytes(file) for view, file in files.items()}
            yield KnownPart.added(by_view if len(views) > 1 else by_view[views[0]], good, path.name)
        except ImageError as error:
            raise ImageError(f"{path}: {error}") from error


def _named(parts: list["AddedPart"], names: list[str]) -> list["AddedPart"]:
    from partsight.station.faults import NotFound

    chosen = []
    for name in names:
        matches = [part for part in parts if name in (part.name, part.hash, part.hash[:_SHORT_HASH])]
        if len(matches) != 1:
            raise NotFound(f"{len(matches)} known parts are called {name!r}. --list shows their hashes.")
        chosen += matches
    return list(dict.fromkeys(chosen))


def account(
    target: Target,
    action: Annotated[
        Literal["list", "operator", "engineer", "token", "link", "remove"],
        typer.Argument(help="operator and engineer add or reset an account, and print its password."),
    ] = "list",
    name: Annotated[str, typer.Argument(metavar="NAME", show_default=False)] = "",
) -> None:
    """List, add and remove accounts, or make a token or a one-time sign-in link."""
    from partsight.station.accounts.access import new_password
    from partsight.station.runtime.serving import sign_in_link

    if action != "list" and not name:
        raise typer.BadParameter(f"{action} needs a person's name", param_hint="NAME")
    with _at_rest(target) as (station, engineer):
        if action == "operator" or action == "engineer":
            station.accounts.save(engineer, name, action, password := new_password())
            typer.echo(f"The password of {name} is {password}")
        elif action == "token":
            typer.echo(station.accounts.issue(engineer, name))
        elif action == "link":
            typer.echo(sign_in_link(station, engineer, name))
        elif action == "remove":
            station.accounts.remove(engineer, name)
        else:
            for person in station.accounts.people():
                typer.echo(f"{person.role:<10}{person.name}")


def backup(
    target: Target,
    to: Annotated[Path, typer.Argument(metavar="FILE.zip|FOLDER", help="In a folder it gets a dated name.")],
    no_images: Annotated[bool, typer.Option("--no-images", help="Leave out the history's images.")] = False,
) -> None:
    """Save a station's settings, jobs and records in one file. The station may be running."""
    from partsight.station.history.backup import save_backup
    from partsight.station.settings import settings_for

    saved = save_backup(settings_for(target), _settings_file(target), to, not no_images)
    typer.echo(f"Saved {saved} ({saved.stat().st_size / 1e6:.1f} MB). It holds the station's secrets.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", exists=True, dir_okay=False, help="A backup.")],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
) -> None:
    """Unpack a backup as a station that is ready to run."""
    from partsight.station.history.backup import restore_backup

    settings = restore_backup(file, folder, _command_line_user())
    typer.echo(
        f"Restored. Check the addresses and camera paths in {settings}, and then: partsight run {settings}"
    )


def _settings_file(target: Path) -> Path | None:
    return target.resolve() if target.is_file() else None


def _command_line_user() -> str:
    from partsight.jobs.storage.journal import user_name

    return f"{user_name()} (command line)"


@contextmanager
def _at_rest(target: Path) -> Iterator[tuple["Station", "Person"]]:
    """Open a station's files, whether or not it runs. Whoever can write them is an engineer."""
    from partsight.station.accounts.access import Person
    from partsight.station.settings import settings_for
    from partsight.station.station import Station

    station = Station(settings_for(target))
    try:
        yield station, Person(_command_line_user(), "engineer")
    finally:
        station.stop()


COMMANDS = (run, release, account, backup, restore)
