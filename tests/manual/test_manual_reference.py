"""The reference names all that the product offers, and what the manual names exists."""

import inspect
import pkgutil
import re
from dataclasses import fields
from typing import get_args

import pytest
import typer
from manual.manual_kit import PAGES, ROOT, code_words, prose_of, text_of
from pydantic import BaseModel

from partsight import estimators
from partsight.cli import app
from partsight.jobs.settings import JOB_KEYS
from partsight.result import Result, TaskResult
from partsight.sense.features import FEATURES
from partsight.station import api
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault
from partsight.station.settings import StationSettings
from partsight.tasks.kinds import KINDS

COMMANDS = typer.main.get_command(app).commands


def about(command):
    """The section of the reference that is named after a command, or else its row of the last table."""
    text = text_of("docs/reference/cli.md")
    sections = [each for each in text.split("\n## ") if command in each.partition("\n")[0].split()]
    return "".join(sections or re.findall(rf"^\| `{command}\b.*", text, re.MULTILINE))


def options_of(command):
    return {name for each in command.params for name in each.opts + each.secondary_opts if name[:2] == "--"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_with_its_options(name):
    words = code_words(about(name))
    assert {name} | options_of(COMMANDS[name]) <= words


def test_each_listed_option_exists():
    real = {"--help", "--version"}.union(*map(options_of, COMMANDS.values()))
    assert set(re.findall(r"--\w[\w-]*", text_of("docs/reference/cli.md"))) <= real


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from keys_of(field.annotation)
    for inner in get_args(annotation):
        yield from keys_of(inner)


def listed_words():
    """Keys are listed in the reference, or in the tables of the page on their topic."""
    tables = [line for page in PAGES for line in text_of(page).splitlines() if line.startswith("|")]
    return code_words("\n".join(tables)) | code_words(prose_of("docs/reference/settings.md"))


def test_each_key_of_a_job_is_listed():
    keys = {key for kind in KINDS.values() for key in keys_of(kind.Settings)}
    assert {*keys, *JOB_KEYS, *KINDS} <= listed_words()


def test_each_key_of_a_station_is_listed():
    assert set(keys_of(StationSettings)) <= listed_words()
    shown = re.findall(r"^(\w+) =", text_of("docs/cameras.md"), re.MULTILINE)
    assert set(keys_of(JobSetup)) <= {*shown, *listed_words()}


def test_each_environment_variable_is_listed():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r"PARTSIGHT_[A-Z_]+", source)) <= listed_words()


def test_the_listed_routes_are_those_served():
    names = [each.name for each in pkgutil.iter_modules(api.__path__, f"{api.__name__}.")]
    routers = [module.router for module in map(pkgutil.resolve_name, names) if hasattr(module, "router")]
    served = {(verb, route.path) for each in routers for route in each.routes for verb in route.methods}
    listed = re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[^`?]*)", text_of("docs/reference/http.md"))
    assert set(listed) == served


def test_each_field_of_a_result_is_listed():
    text = text_of("docs/reference/files.md")
    listed = {*re.findall(r'"(\w+)":', text), *code_words(prose_of("docs/reference/files.md"))}
    assert {each.name for each in fields(Result) + fields(TaskResult) if each.repr} <= listed


def test_each_error_code_and_kind_of_features_is_listed():
    codes = re.findall(r"^\| (\d+) \|", text_of("docs/station.md"), re.MULTILINE)
    assert list(map(int, codes)) == [fault for fault in Fault if fault]
    assert FEATURES.keys() <= code_words(prose_of("docs/methods/classify.md"))


@pytest.mark.parametrize("name", estimators.__all__)
def test_each_estimator_is_listed_with_its_parameters(name):
    parameters = inspect.signature(getattr(estimators, name)).parameters.keys()
    assert {name, *parameters} <= code_words(prose_of("docs/reference/python.md"))


def test_the_python_names_and_benchmarks_that_are_mentioned_exist():
    prose = "\n".join(map(prose_of, PAGES))
    for name in re.findall(r"`(partsight(?:\.\w+)+)", prose):
        assert pkgutil.resolve_name(name), name
    for script in re.findall(r"benchmarks/[\w/]+\.py", "\n".join(map(text_of, PAGES))):
        assert (ROOT / script).exists(), script


def links_of(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield ((ROOT / page).parent / target).resolve() if target else (ROOT / page).resolve(), anchor


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in links_of(page):
            assert file.exists(), f"{page}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", prose_of(file), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page}: {file.name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {(ROOT / page).resolve() for page in PAGES[1:]} <= {file for file, _ in links_of("README.md")}
