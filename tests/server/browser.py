"""Drive one tab of headless Chromium through its debugging pipe."""

import base64
import json
import os
import socket
import subprocess
from itertools import count
from pathlib import Path

from http_asking import until

_FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, folder: Path) -> None:
        self._link, theirs = socket.socketpair()
        self._link.settimeout(60)
        with theirs:
            # It reads commands from descriptor 3, and answers on 4.
            command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&0 </dev/null', "sh", *_FLAGS]
            self._process = subprocess.Popen(
                [*command, f"--user-data-dir={folder}"],
                stdin=theirs,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"HOME": str(folder)},
            )
        self._received, self._numbers, self._tab = b"", count(1), {}
        self.events: list[dict] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        size = {"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def close(self) -> None:
        self._link.close()  # which makes it exit
        try:
            self._process.wait(20)
        finally:
            self._process.kill()

    def call(self, method: str, **parameters) -> dict:
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": parameters, **self._tab}
        self._link.sendall(json.dumps(message).encode() + b"\0")
        while (answer := self._next()).get("id") != number:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, script: str):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def visit(self, url: str) -> None:
        self.evaluate("window.isOld = true")
        self.call("Page.navigate", url=url)
        until(lambda: self.evaluate("!window.isOld && document.readyState == 'complete'"))

    def click(self, selector: str) -> None:
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def fill(self, selector: str, text: str) -> None:
        self.evaluate(
            f"{{ const e = document.querySelector({selector!r}); e.focus(); e.select() }}"
        )
        self.call("Input.insertText", text=text)

    def press(self, key: str, modifiers: int = 0) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers)

    def save_picture(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _next(self) -> dict:
        while b"\0" not in self._received:
            more = self._link.recv(1 << 20)
            assert more, "Chromium has gone. Is it installed?"
            self._received += more
        message, _, self._received = self._received.partition(b"\0")
        return json.loads(message)
