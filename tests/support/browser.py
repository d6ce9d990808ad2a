"""Open a page in headless Chromium, and see what a reader would see."""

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
