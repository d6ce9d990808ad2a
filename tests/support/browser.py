"""Open a page in headless Chromium, and see what a reader would see."""

import base64
import json
import os
import re
import shutil
import subprocess
import tempfile
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.broker import wait_for
from tests.support.command import ROOT

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--allow-file-access-from-files",
]
# The page's policy forbids scripts, so it is inspected unchanged from a frame around it.
PROBE = """<!doctype html><body style="margin:0"><pre id="seen" hidden></pre>
<script>
function inspect(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(part => part.open = true);
  document.getElementById("seen").textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    tags: [...new Set(all("*").map(element => element.localName))],
    headings: all("h1, h2, h3, summary").map(heading => heading.innerText),
    tables: all("table").map(table => [...table.rows].map(row => [...row.cells].map(cell => cell.innerText))),
    images: all("img").map(image => image.alt),
    broken: all("img").filter(image => !image.naturalWidth).map(image => image.alt),
    outside: all("[src], [href]").map(link => link.getAttribute("src") ?? link.getAttribute("href"))
      .filter(address => !/^(data:|#)/.test(address)),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
}
</script>
<iframe src="PAGE" onload="inspect(this)" style="display:block;border:0;width:WIDTHpx;height:100vh"></iframe>
"""


def chromium():
    places = os.pathsep.join([os.environ.get("PATH", ""), str(ROOT / ".tools" / "bin")])
    found = shutil.which("chromium", path=places) or shutil.which("chromium-browser", path=places)
    if not found:
        pytest.skip("chromium is neither on PATH nor in .tools/bin (Debian: apt install chromium)")
    return found


def view(page, screenshot=None, width=1100, height=1600):
    """The page's title, text, tags, headings, tables (rows of cells) and images (their captions).

    It must be whole: no broken image, no address outside the file, and no sideways scrolling.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        probe = Path(folder, "probe.html")
        probe.write_text(PROBE.replace("WIDTH", str(width)).replace("PAGE", Path(page).resolve().as_uri()))
        command = [chromium(), *FLAGS, f"--user-data-dir={folder}/profile", f"--window-size={width},{height}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")  # Chromium does not start as root without it
        if screenshot:
            command.append(f"--screenshot={screenshot}")
        done = subprocess.run(
            [*command, "--dump-dom", probe.as_uri()], capture_output=True, text=True, timeout=180, check=False
        )
    found = re.search(r'<pre id="seen"[^>]*>(.+?)</pre>', done.stdout, re.DOTALL)
    assert found, done.stderr
    seen = SimpleNamespace(**json.loads(unescape(found[1])))
    assert not seen.broken, seen.broken
    assert not seen.outside, seen.outside
    assert not seen.overflows, f"the page is wider than {width} pixels"
    return seen


class Browser:
    """`with Browser() as browser`: one tab, driven over a pipe, for pages that are served and have scripts.

    `complaints` are the console's errors and uncaught exceptions. `requests` are the addresses asked for.
    """

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        command = [chromium(), *FLAGS, f"--user-data-dir={self._folder.name}", "--remote-debugging-pipe"]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" about:blank 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._unread, self._calls, self._session = b"", 0, {}
        self.complaints, self.requests = [], []
        tab = wait_for(
            lambda: [one for one in self.call("Target.getTargets")["targetInfos"] if one["type"] == "page"]
        )[0]
        self._session = self.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
        for domain in ("Log", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        return self

    def call(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            while b"\0" not in self._unread:
                self._unread += (more := self._process.stdout.read1())
                assert more, "Chromium ended"
            text, self._unread = self._unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == self._calls:
                assert "result" in message, message
                return message["result"]
            if message.get("method") in ("Log.entryAdded", "Runtime.exceptionThrown"):
                self.complaints.append(message["params"])
            elif message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])

    def run(self, script):
        done = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def open(self, url, width=1280, height=800):
        """Returns its text. It must not scroll sideways."""
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.run("window.left = true")
        self.call("Page.navigate", url=url)
        wait_for(lambda: self.run("!window.left && document.readyState == 'complete'"), url)
        assert self.run("document.documentElement.scrollWidth") <= width, f"{url} is wider than {width}"
        return self.text

    @property
    def text(self):
        return self.run("document.body.innerText")

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def __exit__(self, *_):
        with self._process:  # it ends when its pipe closes
            pass
        self._folder.cleanup()
