"""The panel that gives a measuring task its millimetres."""

from collections.abc import Awaitable, Callable

from nicegui import ui

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.teaching.calibrating import chessboard_calibration, pixels_of, set_scale
from partsight.screen.measuring.canvas import MeasureCanvas
from partsight.screen.measuring.forms import number
from partsight.screen.widgets import button, card, choice, group, text
from partsight.tasks.measure.settings import MeasureSettings

Save = Callable[[], Awaitable[object]]


def scale_text(settings: MeasureSettings) -> str:
    """Return the task's scale in a few words."""
    if settings.calibration:
        return f"Chessboard, fits to {settings.calibration.error:.2g} mm"
    return f"{settings.mm_per_pixel:.5g} mm a pixel" if settings.mm_per_pixel else "Sizes are in pixels"


def scale_form(canvas: MeasureCanvas) -> None:
    """Fill the panel with the three ways to a scale."""
    assert canvas.reading
    task = canvas.reading.task
    ways = {"Known size": _by_check} if task.taught_lengths else {}
    ways |= {"Scale": _by_scale, "Chessboard": _by_chessboard}

    def show() -> None:
        with body.clear():
            save = ways[way.value](canvas)
            if not task.settings.to_mm:
                text("Nominal values and tolerances that are in pixels will be converted.", "quiet")
            with group("spread even"):
                button("Cancel", canvas.close_panel)
                button("Calibrate", save, look="primary")

    with card(f"Scale: {scale_text(task.settings).lower()}"):
        way = ui.toggle(list(ways), value=next(iter(ways)), on_change=show).props("no-caps unelevated spread")
        body = group("stack")
    show()
    if task.settings.to_mm:
        button(
            "Measure in pixels again",
            lambda: canvas.apply(lambda job, by: set_scale(job, canvas.task, None, by)),
        )


def _by_check(canvas: MeasureCanvas) -> Save:
    def calibrate(job: Job, by: str) -> Lesson:
        return set_scale(job, canvas.task, _positive(size) / pixels_of(job, canvas.task, check.value), by)

    assert canvas.reading
    lengths = canvas.reading.task.taught_lengths
    text("Type the size that the good examples really have. A long one gives the best scale.")
    check = choice("Check", list(lengths), max(lengths, key=lengths.__getitem__))
    size = number("True size", unit="mm")
    return lambda: canvas.apply(calibrate)


def _by_scale(canvas: MeasureCanvas) -> Save:
    assert canvas.reading
    text("This suits a camera that looks squarely at the part through a good lens.")
    scale = number("Size of a pixel", canvas.reading.task.settings.mm_per_pixel, "mm")
    return lambda: canvas.apply(lambda job, by: set_scale(job, canvas.task, _positive(scale), by))


def _by_chessboard(canvas: MeasureCanvas) -> Save:
    async def save() -> None:
        def calibrate(job: Job, by: str) -> Lesson:
            if not (board and canvas.view in board.images):
                raise JobError("Capture the chessboard first, or drop in its file.")
            corners = round(_positive(across)), round(_positive(down))
            fit = chessboard_calibration(
                job, canvas.task, board.images[canvas.view], corners, _positive(square)
            )
            return set_scale(job, canvas.task, fit, by)

        # The board must stop waiting, or it would be taught as a good part.
        board = canvas.pending.chosen
        await canvas.apply(calibrate, [board] if board else [])

    text("Lay a chessboard at the height of the part's face, and capture it. This also corrects the lens.")
    with group("spread even"):
        across, down = number("Corners across", 9), number("Corners down", 6)
    text("Count the inner corners, where four squares meet.", "quiet")
    square = number("Side of a square", unit="mm")
    return save


def _positive(entry: ui.number) -> float:
    if not (entry.value and entry.value > 0):
        raise JobError(f"{entry.label}: type a number above 0.")
    return entry.value
