"""A network camera on loopback, for tests and benchmarks: it serves JPEGs over HTTP at a steady rate."""

import contextlib
import itertools
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    server: "MjpegServer"

    def do_GET(self) -> None:
        camera = self.server
        camera.requests += 1
        if not camera.is_plugged_in:
            self.send_error(503)
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        camera.viewers += 1
        with contextlib.suppress(ConnectionError):
            for index in itertools.count(int(time.monotonic() * camera.fps) + 1):
                time.sleep(max(index / camera.fps - time.monotonic(), 0))
                if not camera.is_plugged_in:
                    break
                if not camera.is_stalled:
                    jpeg = camera.jpegs[index % len(camera.jpegs)]
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
        camera.viewers -= 1

    def log_message(self, *_: object) -> None:
        pass


class MjpegServer(ThreadingHTTPServer):
    def __init__(self, jpegs: list[bytes], fps: float = 30) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.jpegs, self.fps = jpegs, fps
        self.is_plugged_in, self.is_stalled = True, False
        self.requests = self.viewers = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.is_plugged_in = False
        self.shutdown()
        super().server_close()
