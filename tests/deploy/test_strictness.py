"""An authority that Python 3.13 refuses: the warnings, the upgrade, and the manual's cure."""

import re
import subprocess
import sys

from deploy.installer import steps
from edgecast.formats.endpoint import Endpoint
from edgecast.mqtt.strictness import strictness_warning
from tests.support.broker import Broker, program
from tests.support.command import ROOT
from tests.support.mosquitto import certify

KEY = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
RECIPE = f"""
openssl req -new -x509 -days 9 -extensions v3_ca {KEY} -keyout ca.key -out ca.crt -subj /CN=ca
openssl req -new {KEY} -keyout server.key -out server.csr -subj /CN=server
echo subjectAltName=IP:127.0.0.1 >names
openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -extfile names -out server.crt -days 9
"""


def test_a_loose_authority_is_named_and_can_be_mended(tmp_path):
    program("openssl")
    subprocess.run(["sh", "-ec", RECIPE], cwd=tmp_path, check=True, capture_output=True)
    listener = [f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"]
    with Broker(tmp_path, listener=listener) as broker:
        centre = Endpoint(f"mqtts://127.0.0.1:{broker.second_port}", ca_file=f"{tmp_path}/ca.crt")
        assert "ca_file has no key usage" in strictness_warning("centre", centre)
        assert "does not include key usage" in strictness_warning("centre", centre, connect=True)
        cure = re.search(
            r"(?s)```sh\n(printf 'basicC.*?)```", (ROOT / "docs/troubleshooting.md").read_text()
        )[1]
        subprocess.run(["sh", "-ec", cure], cwd=tmp_path, check=True, capture_output=True)
        (tmp_path / "ca-new.crt").replace(tmp_path / "ca.crt")
        assert not strictness_warning("centre", centre)
        assert not strictness_warning("centre", centre, connect=True)
        verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.crt", "server.crt"]
        subprocess.run(verify, cwd=tmp_path, check=True, capture_output=True)


def test_only_a_release_that_still_runs_on_a_lenient_python_stops_the_upgrade(tmp_path):
    (launcher := tmp_path / "bin/edgecast").parent.mkdir()
    launcher.touch(0o755)
    for python, status, stops in (
        ("3.11", 0, sys.version_info >= (3, 13)),
        ("3.11", 1, False),
        ("3.13", 0, False),
    ):
        launcher.write_text(f"#!/bin/sh\nexit {status} # installed for Python {python},\n")
        assert steps._is_stricter_than(tmp_path) == stops


def test_a_name_on_a_certificate_has_64_characters(tmp_path):
    certify(tmp_path, "authority")
    certify(tmp_path, "unit", "ü" * 64)
    assert "at most 64 characters" in certify(tmp_path, "unit", "a" * 65, status=2)
    assert not strictness_warning("centre", Endpoint("mqtts://127.0.0.1", ca_file=f"{tmp_path}/ca.crt"))
