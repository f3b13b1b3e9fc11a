"""Whether a frame has a size that the examples vouch for."""

from collections.abc import Collection, Sequence

Size = tuple[int, int]

OTHER_SIZE = "the frame has another size than the examples"
_SAME = 1.05  # sides within this factor count as unchanged, where the examples' own sizes vary
# The whole frame is scaled to one grid. Past these factors its defects vanish, or it is another view.
_MOST_SCALED = 2.1
_MOST_STRETCHED = 1.1  # a frame that has lost rows has another shape


def size_problem(size: Size, known: Collection[Size], may_scale: bool, may_stretch: bool) -> str:
    """Return the cause, or "". Examples of one size come from a fixed camera, so they allow no other."""
    if size in known:
        return ""
    (width, height), (widths, heights) = size, zip(*known, strict=True)
    factor, shapes = _MOST_SCALED if may_scale else _SAME, [across / down for across, down in known]
    if (
        len(known) > 1
        and _is_near(width, widths, factor)
        and _is_near(height, heights, factor)
        and (may_stretch or _is_near(width / height, shapes, _MOST_STRETCHED))
    ):
        return ""
    wide, high = (" to ".join(map(str, sorted({min(sides), max(sides)}))) for sides in (widths, heights))
    return f"{OTHER_SIZE}: it is {width}×{height} px, but the examples are {wide} wide and {high} high"


def _is_near(value: float, known: Sequence[float], factor: float) -> bool:
    """The more the examples vary, the further the next frame may lie from them."""
    reach = factor * (max(known) / min(known)) ** 0.5
    return min(known) / reach <= value <= max(known) * reach
