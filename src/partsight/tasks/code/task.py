"""The verdict of a `code` task."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from partsight.result import LONGEST_SERIAL, Code, TaskResult, Verdict
from partsight.sense.codes.decoding import FORMATS
from partsight.sense.codes.reader import CodeReader, TaughtMark
from partsight.sense.resampling import corners, enclosing_box
from partsight.tasks.base import Advice, Example, ExampleSource, FormField, Frame, Task
from partsight.tasks.code.settings import MISSING, UNEXPECTED, CodeSettings
from partsight.tasks.code.wildcards import exactly, from_regex, to_regex
from partsight.tasks.display import Mark
from partsight.tasks.forms import Notation
from partsight.tasks.locate.layout import reading_order

_MOST_EXAMPLES = 32  # the newest; more would not change how the mark is read
_LONGEST_SHOWN = 60


class CodeTask(Task):
    """Reads a part's codes, and fails it if one is missing or not as expected."""

    Settings = CodeSettings
    default_name = "code"
    columns = ("verdict", "text", "format", "fields")
    settings: CodeSettings

    def __init__(
        self,
        name: str,
        settings: CodeSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: object = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        self._formats = settings.formats or tuple(FORMATS)
        self._studies = {
            example: source.remember(
                ("codes", example.image, self._formats), partial(self._study, example), [TaughtMark]
            )
            for example in source.progress(self.examples[-_MOST_EXAMPLES:], "Reading")
        }
        self._marks = [mark for marks in self._studies.values() for mark in marks]
        self._reader = CodeReader(self._formats, self._marks)
        counts = Counter(len(marks) for marks in self._studies.values() if marks)
        self._count = settings.count or max(counts, key=lambda count: (counts[count], count), default=1)

    def warm_up(self) -> None:
        """There is nothing to load."""

    def inspect(self, frame: Frame) -> TaskResult:
        symbols = self._reader.read(frame.grey, self._count, everywhere=bool(self.settings.count))
        centres = np.array([symbol.corners.mean(axis=0) for symbol in symbols])
        symbols = [symbols[index] for index in reading_order(centres)]
        codes = tuple(
            Code(symbol.text, symbol.format, enclosing_box(symbol.corners, frame.grey.shape), symbol.fields)
            for symbol in symbols
        )
        serial = self._serial_of(codes)
        verdict, label, reason = self._verdict(codes, serial)
        return TaskResult(
            self.name,
            "code",
            verdict,
            reason,
            label,
            bin=self.settings.bin_of(label, [code.text for code in codes]) if label else None,
            text=codes[0].text if codes else None,
            codes=codes,
            strokes=tuple(np.vstack([symbol.corners, symbol.corners[:1]]) for symbol in symbols),
            serial=serial if 0 < len(serial) <= LONGEST_SERIAL else None,
        )

    @classmethod
    def summary(cls, result: TaskResult) -> str:
        more = f" and {len(result.codes) - 1} more" * (len(result.codes) > 1)
        return (
            f"{result.codes[0].format} {_quoted(result.codes[0].text)}{more}"
            if result.codes
            else result.reason
        )

    @classmethod
    def cell(cls, result: TaskResult, column: str) -> object:
        if column in ("text", "format"):
            return " | ".join(getattr(code, column) for code in result.codes)
        if column == "fields":
            return " | ".join(f"{key}={value}" for code in result.codes for key, value in code.fields.items())
        return super().cell(result, column)

    @classmethod
    def marks(cls, result: TaskResult) -> Iterator[Mark]:
        for index, code in enumerate(result.codes):
            # A result from history has lost its strokes.
            outline = result.strokes[index] if result.strokes else corners(code.box)[[0, 1, 2, 3, 0]]
            yield Mark([outline], _shortened(code.text, _LONGEST_SHOWN // 2), result.verdict)

    def form(self) -> list[FormField]:
        settings, texts = self.settings, [mark.text for mark in self._marks[-1:]]
        fields = [field for text in texts for field in re.findall(r"\((\d{2,4})\)", text)] or ["21"]
        fields += [settings.serial] if isinstance(settings.serial, str) else []
        serials = [("No", False), ("The whole text", True)]
        serials += [(f"GS1 field ({field})", field) for field in dict.fromkeys(fields)]
        formats = [(theirs, ours) for ours, theirs in FORMATS.items()]
        return [
            FormField(
                "expect",
                "Text that passes",
                settings.expect,
                "text",
                [(f"Use {_quoted(text)}", exactly(text)) for text in texts],
                "* is any characters, and ? any one. A regular expression goes between slashes.",
                Notation(from_regex, to_regex),
            ),
            FormField("count", "Number of codes, if not as in the examples", settings.count),
            FormField("serial", "Take the part's serial from the code", settings.serial, "choice", serials),
            FormField("formats", "Formats; with none ticked, all", list(settings.formats), "ticks", formats),
        ]

    def advice(self) -> Iterator[Advice]:
        if not self.examples:
            yield Advice("missing", "capture a part with its code, and teach it as good.")
        elif read := sum(map(bool, self._studies.values())):
            yield Advice("proven", f"a code is read in {read} of {len(self._studies)} examples.")
        else:
            yield Advice(
                "advice", "show it a part with a clear code, and it will read faster and more surely."
            )
        if not self.settings.expect:
            yield Advice("advice", "any text passes until the task's settings say what to expect.")

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        found = []
        for example, marks in self._studies.items():
            if not marks:
                found.append(f"No code could be read in {example}.")
            elif problem := self._fault([mark.text for mark in marks])[1]:
                found.append(f"{example} would fail: {problem}.")
        return found

    def describe(self) -> list[str]:
        settings, lines = self.settings, ["no code has been read in an example yet"]
        if self._marks:
            way, mark = self._reader.preferred[0], self._marks[-1]
            steps = [f"{way.zoom(mark.shape):.0%} of the size", way.filter]
            steps += ["inverted"] * way.inverted + [f"turned by {way.angle:g}°"] * bool(way.angle)
            lines = [
                f"reads {' and '.join(self._reader.taught_formats)}, such as {_quoted(mark.text)}",
                f"tries first: {', '.join(steps)}",
            ]
        text = f"text that matches {settings.expect!r}" if settings.expect else "any text"
        formats = f", as {' or '.join(settings.formats)}" * bool(settings.formats)
        lines.append(f"passes: {_codes(self._count)} with {text}{formats}")
        if settings.serial:
            source = "text" if settings.serial is True else f"GS1 field ({settings.serial})"
            lines.append(f"its {source} is the part's serial")
        return lines

    def _study(self, example: Example) -> tuple[TaughtMark, ...]:
        return CodeReader(self._formats).study(self.source.frame(example).grey)

    def _serial_of(self, codes: Sequence[Code]) -> str:
        key = self.settings.serial
        texts = (code.fields.get(key, "") if isinstance(key, str) else code.text for code in codes if key)
        return next(filter(None, texts), "").strip()

    def _fault(self, texts: Sequence[str]) -> tuple[str, str]:
        """Return the label and the reason if these texts fail a part, and otherwise two empty strings."""
        if not texts:
            return MISSING, "no code could be read"
        if len(texts) != self._count:
            label = MISSING if len(texts) < self._count else UNEXPECTED
            return label, f"it shows {_codes(len(texts))}, not {self._count}"
        wrong = [text for text in texts if not self.settings.expects(text)]
        return (UNEXPECTED, f"the text {_quoted(wrong[0])} is not as expected") if wrong else ("", "")

    def _verdict(self, codes: Sequence[Code], serial: str) -> tuple[Verdict, str | None, str]:
        if not self.examples:
            return "review", None, "it has no examples yet"
        label, reason = self._fault([code.text for code in codes])
        if label:
            return "fail", label, reason
        if (key := self.settings.serial) and not serial:
            return (
                "fail",
                UNEXPECTED,
                f"the code has no {'text' if key is True else f'field ({key})'} for the serial",
            )
        if len(serial) > LONGEST_SERIAL:
            return "review", None, f"its text is too long for a serial, which has {LONGEST_SERIAL} characters"
        return "pass", "good", ""


def _codes(count: int) -> str:
    return f"{count} code{'s' * (count != 1)}"


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _quoted(text: str) -> str:
    return f"“{_shortened(text, _LONGEST_SHOWN)}”"
