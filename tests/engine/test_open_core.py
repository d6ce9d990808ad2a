"""An input or a member is added in one file, and a tuned constant is varied without patching."""

import ast
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import fields, replace

from edgecast.engine.tuning import Tuning
from tests.support.command import ROOT, SAMPLE_COUNTS
from tests.support.roads import HOUR, Site, counts

NEW_INPUT = '    "residual_cubed": lambda t: t.residual**3 / 10,\n    "residual_1":'
NEW_MEMBER = """class ResidualMember(Member):
    title = "The residual goes on"

    def predict(self, inputs, outputs):
        return inputs[..., COLUMN["residual"]]


MEMBERS: Mapping[str, type[Member]] = {"residual": ResidualMember, """


def test_one_file_each_is_enough_to_train_replay_and_report(tmp_path):
    def edgecast(*words):
        command = [sys.executable, "-m", "edgecast", *words]
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)

    shutil.copytree(ROOT / "edgecast", tmp_path / "edgecast", ignore=shutil.ignore_patterns("sample_data"))
    for file, old, new in [
        ("inputs.py", '    "residual_1":', NEW_INPUT),
        ("members.py", "MEMBERS: Mapping[str, type[Member]] = {", NEW_MEMBER),
    ]:
        source = tmp_path / "edgecast" / "engine" / "forecast" / file
        source.write_text(source.read_text().replace(old, new))
    lines = SAMPLE_COUNTS.read_text().splitlines()
    (tmp_path / "counts.csv").write_text("\n".join(lines[: len(lines) // 12]))
    edgecast("train", "counts.csv", "--trees", "3", "--out", "site.model")
    edgecast("replay", "counts.csv", "--model", "site.model", "--report", "report.html")
    assert "residual_cubed" in (tmp_path / "site.model").read_text()
    assert "The residual goes on" in (tmp_path / "report.html").read_text()


def test_a_tuned_constant_changes_only_the_engine_that_is_given_it():
    def forecasts(**tuned):
        return Site(HOUR, tuning=replace(Tuning(), **tuned)).send_at_once(*counts(5, HOUR)).forecasts()

    usual = forecasts()
    assert forecasts(blend_rate=0.5) != usual
    assert forecasts(profile_half_life=1) != usual
    assert forecasts() == usual


def source_nodes():
    for path in (ROOT / "edgecast").rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_text("utf-8")))


def test_every_tuned_constant_is_read():
    read = {node.attr for node in source_nodes() if isinstance(node, ast.Attribute)}
    assert {field.name for field in fields(Tuning)} - read == set()


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for node in source_nodes() if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []
