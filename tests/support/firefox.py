"""Debian's Firefox, driven over WebDriver BiDi. Playwright needs a build of its own."""

import base64
import json
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from websockets.sync.client import connect

from tests.support.browser import require

_PATIENCE = 120  # seconds
_OFFLINE = 'user_pref("network.dns.disabled", true);'


class Firefox:
    """One tab, with the few methods of Playwright's `Page` that the tests of layout use."""

    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self._context, viewport=size)

    def evaluate(self, expression):
        script = {"expression": f"JSON.stringify({expression})", "awaitPromise": False}
        answer = self._send("script.evaluate", target={"context": self._context}, **script)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def pdf(self):
        return base64.b64decode(self._send("browsingContext.print", context=self._context)["data"])

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self._socket.recv(_PATIENCE))
        assert answer["type"] == "success", answer
        return answer["result"]


@contextmanager
def firefox():
    path = require("Firefox", shutil.which("firefox-esr") or shutil.which("firefox"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        Path(profile, "user.js").write_text(_OFFLINE)
        command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                with connect(_address(Path(profile)), proxy=None, max_size=None) as socket:
                    yield Firefox(socket)
            finally:
                process.terminate()


def _address(profile):
    announcement, give_up = profile / "WebDriverBiDiServer.json", time.monotonic() + _PATIENCE
    while not (announcement.exists() and announcement.read_text().endswith("}")):
        if time.monotonic() > give_up:
            raise TimeoutError("Firefox did not start")
        time.sleep(0.1)
    return "ws://{ws_host}:{ws_port}/session".format(**json.loads(announcement.read_text()))
