"""Mosquitto with the shipped configs, changed only in paths and ports, and bound to loopback."""

import getpass
import json
import re
import subprocess

from tests.support.broker import Broker, program, wait_for
from tests.support.command import ROOT

SHIPPED = ROOT / "deploy" / "mosquitto"
PASSWORD = "correct horse"


def certify(folder, *arguments, status=0):
    program("openssl")
    command = [ROOT / "deploy" / "certify.sh", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr


class _Shipped(Broker):
    """The config's first listener is at `port`, and its second at `second_port`."""

    def __init__(self, folder, name, users):
        super().__init__(folder)
        self.text = (SHIPPED / f"{name}.conf").read_text()
        (self.folder / f"{name}.acl").write_text((SHIPPED / f"{name}.acl").read_text())
        passwords = self.folder / f"{name}.passwords"
        passwords.touch(0o600)
        for user in users:
            subprocess.run([program("mosquitto_passwd"), "-b", passwords, user, PASSWORD], check=True)

    def start(self):
        ports = [self.second_port, self.port]
        text = re.sub(r"(?m)^listener .*", lambda _: f"listener {ports.pop()} 127.0.0.1", self.text)
        (self.folder / "conf.d").mkdir(exist_ok=True)
        (self.folder / "conf.d" / "shipped.conf").write_text(text.replace("/etc/mosquitto", str(self.folder)))
        # As Debian's mosquitto.conf has it.
        (self.folder / "conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"include_dir {self.folder}/conf.d\n"
        )
        with (self.folder / "log").open("w") as log:
            command = [program("mosquitto"), "-c", self.folder / "conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or " running" in self.log, "Mosquitto")
        assert self.process.poll() is None, self.log
        return self

    __enter__ = start


class Cabinet(_Shipped):
    def __init__(self, folder):
        super().__init__(folder, "cabinet", ["north-1", "edgecast"])
        self.access = {"url": self.url, "username": "edgecast", "password": PASSWORD}

    def send(self, readings):
        """As the detector north-1."""
        topics, bodies = zip(*readings, strict=True)
        login = "-h", "127.0.0.1", "-p", str(self.second_port), "-u", "north-1", "-P", PASSWORD
        command = [program("mosquitto_pub"), *login, "-q", "1", "-t", topics[0], "-l"]
        subprocess.run(
            command, input="".join(json.dumps(body) + "\n" for body in bodies), text=True, check=True
        )


class Centre(_Shipped):
    def __init__(self, folder):
        super().__init__(folder, "centre", ["operator", "admin"])
        self.certificates = self.folder / "certs"
        self.certificates.mkdir()
        certify(self.certificates, "authority")
        certify(self.certificates, "centre", "centre.example", "127.0.0.1")
        self.authority = str(self.certificates / "ca.crt")
        (self.folder / "password").write_text(PASSWORD + "\n")
        self.watch_options = [
            *("--url", f"mqtts://127.0.0.1:{self.second_port}", "--ca-file", self.authority),
            *("--username", "operator", "--password-file", str(self.folder / "password")),
        ]

    def access_for(self, site):
        """A unit's [centre] table, with a new certificate."""
        certify(self.certificates, "unit", site)
        return {
            "url": f"mqtts://127.0.0.1:{self.port}",
            "ca_file": self.authority,
            "cert_file": str(self.certificates / f"{site}.crt"),
            "key_file": str(self.certificates / f"{site}.key"),
        }
