"""The keys of a `code` task in job.toml."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from partsight.result import Box, TaskResult
from partsight.sense.codes.decoding import FORMATS
from partsight.tasks.base import Example
from partsight.tasks.labels import is_good
from partsight.tasks.settings import BoxSetting, Labels, TaskSettings

MISSING, UNEXPECTED = FAULTS = ("missing", "unexpected")  # the labels of a result that fails

_OTHER_NAMES = {"qr": "qrcode", "upca": "ean13"}  # UPC-A is read as an EAN-13 that starts with 0


def _known_formats(names: tuple[str, ...]) -> tuple[str, ...]:
    plain = [re.sub(r"[\s_-]", "", name).casefold() for text in names for name in text.split(",")]
    plain = [_OTHER_NAMES.get(name, name) for name in plain]
    if unknown := [name for name in plain if name not in FORMATS]:
        raise ValueError(f"there is no format {unknown[0]!r}; choose from {', '.join(FORMATS)}")
    return tuple(dict.fromkeys(plain))


@lru_cache(64)
def _matcher(pattern: str) -> SchemaValidator:
    """pydantic's Rust engine takes linear time, where `re` can backtrack for hours on one part."""
    try:
        # By itself first, so that a stray bracket cannot get out of the group that anchors it.
        SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
        return SchemaValidator(
            core_schema.str_schema(pattern=rf"\A(?:{pattern})\z", regex_engine="rust-regex")
        )
    except SchemaError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"it is not a regular expression that can be used: {cause}") from None


def _compiles(pattern: str) -> str:
    _matcher(pattern)
    return pattern


def _digits_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def matches(text: str, patterns: Iterable[str]) -> bool:
    """Return whether a text is one of the patterns, in which `*` is any text and `?` any one character."""
    return any(fnmatchcase(text, pattern.replace("[", "[[]")) for pattern in patterns)


class CodeSettings(TaskSettings):
    """Which codes have to be on a part, and what their text is used for."""

    kind: Literal["code"] = "code"
    area: BoxSetting | None = None
    formats: Annotated[Labels, AfterValidator(_known_formats)] = ()
    expect: (
        Annotated[str, Field(max_length=2000), BeforeValidator(_digits_as_text), AfterValidator(_compiles)]
        | None
    ) = None
    count: int | None = Field(None, ge=1, le=100)  # by default, as many as the examples show
    serial: bool | str = False  # or the GS1 application identifier of the field that is the serial
    unchecked: Literal["all"] | Labels = ()  # texts that may pass though no task with `when` runs on them

    is_cropped = labels_are_exact = True
    checks_frame = label_is_given = False
    key_names: ClassVar = {"expect": "expected text", "count": "number of codes"}

    @field_validator("serial", mode="before")
    @classmethod
    def _flag_or_identifier(cls, value: Any) -> bool | str:
        text = f"{value:02}" if type(value) is int else str(value).strip().casefold()
        if not re.fullmatch(r"true|false|[0-9]{2,4}|", text):
            raise ValueError('it is true, false, or a GS1 application identifier such as "21"')
        return text if text.isdecimal() else text == "true"

    @property
    def region_of_interest(self) -> Box | None:
        return self.area

    def expects(self, text: str) -> bool:
        """Return whether `expect` matches the whole of a text, or is not set."""
        return not self.expect or _matcher(self.expect).isinstance_python(text)

    def result_labels(self, taught: list[str]) -> list[str]:
        return list(FAULTS)  # the texts are not known beforehand

    def can_give(self, label: str, examples: Sequence[Example]) -> bool:
        return label in FAULTS or bool({"*", "?"} & set(label)) or self.expects(label)

    def passes_under(self, label: str, examples: Sequence[Example]) -> bool:
        return label not in FAULTS

    def gave(self, result: TaskResult, labels: Sequence[str]) -> bool:
        if result.verdict != "pass":
            return result.label in labels
        texts = [label for label in labels if label not in FAULTS]
        return any(matches(code.text, texts) for code in result.codes)

    def may_go_unchecked(self, label: str) -> bool:
        return self.unchecked == "all" or matches(label, self.unchecked)

    def bin_of(self, label: str, texts: Sequence[str]) -> int | None:
        """Return the bin of the first pattern that a passing text matches, or else that of the label."""
        patterns = (pattern for pattern in self.bins if is_good(label) and pattern not in FAULTS)
        return self.bins.get(
            next((key for key in patterns if any(matches(text, [key]) for text in texts)), label)
        )
