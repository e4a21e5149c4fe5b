# SPDX-License-Identifier: MIT
"""Headless Chromium, driven by the DevTools protocol over a pair of pipes. It has no network."""

import base64
import itertools
import json
import os
import signal
import subprocess

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
    "--remote-debugging-pipe",
]


class Browser:
    """One tab. Clicks and keys arrive as a user's do. An error in the page fails the call."""

    def __init__(self, program, home):
        # The protocol is on descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
        self._process = subprocess.Popen(
            [*command, *FLAGS, f"--user-data-dir={home}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"HOME": str(home), "TMPDIR": str(home)},
            start_new_session=True,
        )
        self._home = home
        self._ids = itertools.count(1)
        self._unread = b""
        self._session = {}
        self.requests = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _receive(self):
        while b"\0" not in self._unread:
            data = self._process.stdout.read1()
            assert data, "Chromium ended"
            self._unread += data
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        assert method not in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening"), message
        if method == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def open(self, path):
        self.requests.clear()
        assert "errorText" not in self.call("Page.navigate", url=path.as_uri())
        self.evaluate(
            "document.readyState == 'complete' ||"
            " new Promise(done => addEventListener('load', () => done()))"
        )

    def open_copy(self, path):
        """Opens the file as one who was sent it does: with nothing beside it."""
        copy = self._home / f"copy{next(self._ids)}{path.suffix}"
        copy.write_bytes(path.read_bytes())
        self.open(copy)
        return copy

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression):
        """The value of an expression in `it`, for each visible element that the selector finds."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".filter(it => it.checkVisibility()).map(it => {expression})"
        )

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def hover(self, selector, text):
        """Moves to the first such element whose text starts so."""
        x, y = self.evaluate(
            f"""{{
              const it = [...document.querySelectorAll({json.dumps(selector)})]
                .find(it => it.textContent.startsWith({json.dumps(text)}));
              it.scrollIntoView({{block: "nearest"}});
              const box = it.getBoundingClientRect();
              [box.x + box.width / 2, box.y + box.height / 2];
            }}"""
        )
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return {"x": x, "y": y}

    def click(self, selector, text=""):
        place = self.hover(selector, text)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def screenshot(self):
        """As PNG."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
