"""A private certificate authority for tests, made with the openssl command."""

import subprocess

from tests.support.broker import program


class Authority:
    def __init__(self, folder, name):
        self.folder, self.name = folder, name
        self.file, self._key = self._make(
            name, "keyUsage=critical,keyCertSign", "basicConstraints=critical,CA:TRUE"
        )

    def issue(self, name, host="IP:127.0.0.1"):
        """A certificate and its key, as file names."""
        extensions = f"subjectAltName={host}", "basicConstraints=CA:FALSE"
        return self._make(f"{self.name}-{name}", *extensions, signer=["-CA", self.file, "-CAkey", self._key])

    def _make(self, name, *extensions, signer=()):
        certificate, key = (str(self.folder / f"{name}.{kind}") for kind in ("crt", "key"))
        command = [
            program("openssl"),
            "req",
            "-x509",
            "-nodes",
            "-days",
            "2",
            "-subj",
            f"/CN={name}",
            *signer,
        ]
        command += [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-keyout",
            key,
            "-out",
            certificate,
        ]
        command += [word for extension in extensions for word in ("-addext", extension)]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key
