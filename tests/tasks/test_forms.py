"""What the screen shows of a task's settings, without a browser."""

import pytest

from partsight.errors import JobError
from partsight.screen.wording import without_commands
from partsight.tasks.code.settings import CodeSettings
from partsight.tasks.code.wildcards import exactly, from_regex, to_regex
from partsight.tasks.count.settings import CountSettings
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.forms import PERCENT, FormField, require_valid
from partsight.tasks.locate.settings import LocateSettings


@pytest.mark.parametrize(
    ("pattern", "passing", "failing"),
    [
        ("(01)095(21)*", "(01)095(21)412", "(01)096(21)412"),
        ("A.?-[1]", "A.x-[1]", "Abx-[1]"),
        ("C:\\1 $^|+{2}", "C:\\1 $^|+{2}", "C:\\1"),
        ("/SN[0-9]+/", "SN12", "SNx"),
        ("/\\d.*?/", "1a", "a1"),
        ("//", "//", "/"),
    ],
)
def test_an_expected_text_is_shown_as_it_was_typed(pattern, passing, failing):
    settings = CodeSettings(expect=to_regex(pattern))
    assert settings.expects(passing) and not settings.expects(failing)
    assert from_regex(settings.expect) == pattern


@pytest.mark.parametrize("text", ["A*", "A?", "/A./"])
def test_a_text_that_was_read_is_offered_without_wildcards(text):
    settings = CodeSettings(expect=to_regex(from_regex(exactly(text))))
    assert settings.expects(text) and not settings.expects("AB")


@pytest.mark.parametrize(
    ("settings", "key", "value", "words"),
    [
        (DefectsSettings(limit=2), "false_rejects", 0.7, "Field: it has to be at most 50."),
        (CountSettings(), "low", 1.5, "Field: it has to be a whole number."),
        (CountSettings(high=2), "low", 3, "Nothing was saved: lowest count 3 is above highest count 2."),
        (LocateSettings(), "count", "some", "Field: it has to be a whole number."),
        (
            CodeSettings(),
            "expect",
            "(",
            "Field: it is not a regular expression that can be used: unclosed group.",
        ),
    ],
)
def test_a_bad_value_is_refused_in_the_words_of_the_form(settings, key, value, words):
    fields = [FormField(key, "Field", None, notation=PERCENT)]
    require_valid(settings, fields, {key: None})
    with pytest.raises(JobError) as refusal:
        require_valid(settings, fields, {key: value})
    assert str(refusal.value) == words


def test_a_sentence_with_a_command_is_left_out():
    assert without_commands("a.png is damaged. Drop it with `partsight forget JOB 3`.") == "a.png is damaged."
