"""A stand-in for OpenCV's capture of a UVC camera on Linux, written after its cap_v4l.cpp."""

import time

import cv2
import numpy as np

MANUAL, AUTOMATIC = 1, 3
SIZES = ((640, 480), (1280, 720))
_LOCKED_BY = {
    cv2.CAP_PROP_EXPOSURE: (cv2.CAP_PROP_AUTO_EXPOSURE, AUTOMATIC),
    cv2.CAP_PROP_FOCUS: (cv2.CAP_PROP_AUTOFOCUS, 1),
    cv2.CAP_PROP_WB_TEMPERATURE: (cv2.CAP_PROP_AUTO_WB, 1),
}


class FakeWebcam:
    """Put it in place of `cv2.VideoCapture`. Like a real camera, it keeps its controls between openings."""

    def __init__(self):
        self.level, self.plugged_in, self.openings = 20, True, 0
        self.controls = dict(_LOCKED_BY.values()) | {
            cv2.CAP_PROP_EXPOSURE: 156,
            cv2.CAP_PROP_GAIN: 4,
            cv2.CAP_PROP_FOCUS: 30,
            cv2.CAP_PROP_WB_TEMPERATURE: 4600,
        }

    def __call__(self, index):
        self.size, self._width, self.openings = SIZES[0], 0, self.openings + 1
        return self

    def isOpened(self):
        return self.plugged_in

    def release(self):
        pass

    def get(self, control):
        size = dict(zip((cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), self.size, strict=True))
        return float((self.controls | size).get(control, -1))

    def set(self, control, value):
        if control == cv2.CAP_PROP_FRAME_WIDTH:
            self._width = value
        elif control == cv2.CAP_PROP_FRAME_HEIGHT:
            self.size = min(SIZES, key=lambda size: abs(size[0] - self._width) + abs(size[1] - value))
        else:
            automatic, on = _LOCKED_BY.get(control, (None, -1))
            if control not in self.controls or self.controls.get(automatic) == on:
                return False
            self.controls[control] = round(value)
        return True

    def grab(self):
        self._exposed = self.level
        time.sleep(0.01)
        return self.plugged_in

    def retrieve(self):
        return True, np.full((*self.size[::-1], 3), self._exposed, np.uint8)
