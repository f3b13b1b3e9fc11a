"""Ways to work a picture, in the image's own pixels."""

from playwright.sync_api import expect


def on_screen(page, *points):
    places = page.locator(".picture svg").evaluate(
        "(svg, all) => all.map(at => new DOMPoint(...at).matrixTransform(svg.getScreenCTM()).toJSON())",
        points,
    )
    return [(place["x"], place["y"]) for place in places]


def in_view(page):
    """The x, y, width and height of what the picture shows."""
    return [float(value) for value in page.locator(".picture svg").get_attribute("viewBox").split()]


def stroke(page, start, end):
    start, end = on_screen(page, start, end)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def zoom_at(page, point):
    """Doubles the size, by the wheel."""
    before = page.locator(".picture svg").get_attribute("viewBox")
    page.mouse.move(*on_screen(page, point)[0])
    page.mouse.wheel(0, -240)
    expect(page.locator(".picture svg")).not_to_have_attribute("viewBox", before)


def pinch(page, point):
    """Doubles the size, by two fingers."""
    touch, ((x, y),) = page.context.new_cdp_session(page), on_screen(page, point)
    for kind, apart in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80)):
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
