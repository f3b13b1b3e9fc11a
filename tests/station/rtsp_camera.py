"""An RTSP camera on loopback that sends H.264 over RTP, interleaved in its TCP connection."""

import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import av
import numpy as np
from station.station_kit import until

FRAMES_A_SECOND = 25
_SDP = """v=0
o=- 0 0 IN IP4 127.0.0.1
s=camera
c=IN IP4 127.0.0.1
t=0 0
m=video 0 RTP/AVP 96
a=rtpmap:96 H264/90000
a=fmtp:96 packetization-mode=1
a=control:track
"""
_HEADERS = {
    "OPTIONS": "Public: DESCRIBE, SETUP, PLAY\r\n",
    "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(_SDP)}\r\n",
    "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n",
    "PLAY": "Session: 1\r\n",
}


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        while request := b"".join(iter(lambda: self.rfile.readline().lstrip(b"\r\n"), b"")).decode():
            method, sequence = request.split()[0], re.search(r"CSeq: \d+", request)[0]
            refused = method == "SETUP" and "RTP/AVP/TCP" not in request
            head = "461 Unsupported transport\r\n" if refused else f"200 OK\r\n{_HEADERS[method]}"
            self.wfile.write(f"RTSP/1.0 {head}{sequence}\r\n\r\n{_SDP * (method == 'DESCRIBE')}".encode())
            if method == "PLAY":
                with suppress(OSError):
                    self._play()
                return

    def _play(self):
        encoder, packets = av.CodecContext.create("libx264", "w"), count()
        encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 64, 48, "yuv420p", FRAMES_A_SECOND
        encoder.options = {"tune": "zerolatency", "preset": "ultrafast", "g": "10", "qp": "10"}
        for number in count():
            level = self.server.level
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8), "rgb24")
            frame.pts = number
            units = b"".join(map(bytes, encoder.encode(frame))).split(b"\0\0\1")[1:]
            for index, unit in enumerate(units, 1):
                marker, stamp = 0x80 * (index == len(units)), number * 90_000 // FRAMES_A_SECOND
                rtp = struct.pack(">BBHII", 0x80, marker | 96, next(packets), stamp, 1) + unit.rstrip(b"\0")
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
            self.server.sent = level
            time.sleep(1 / FRAMES_A_SECOND)


def show(server, level):
    """Change the grey that a stream shows, and wait until it is on its way, as `latency_ms` would."""
    server.level = level
    until(lambda: server.sent == level)


@contextmanager
def rtsp_camera():
    """Yield a server with the stream's `url`, and `show` to change the grey that the camera sees."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session) as server:
        server.daemon_threads, server.level, server.sent, server.show = True, 20, None, partial(show, server)
        server.url = f"rtsp://127.0.0.1:{server.server_address[1]}/stream"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
