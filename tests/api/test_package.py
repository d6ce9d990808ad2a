import re
import subprocess
import sys

from tests.support.command import ROOT


def test_the_examples_in_the_docs_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"))
    assert examples
    exec("\n".join(examples), {})


def test_imports_are_light():
    code = """import sys, edgecast
assert "numpy" not in sys.modules and "backtest" in dir(edgecast)
from edgecast import *
assert not {"pandas", "polars", "scipy"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
