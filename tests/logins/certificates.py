"""Certificates of the kinds that clusters have, made by openssl."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import need

AUTHORITY = "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"
NO_IDENTIFIERS = "subjectKeyIdentifier=none", "authorityKeyIdentifier=none"


class Pair(NamedTuple):
    certificate: Path
    key: Path


def openssl(*arguments, stdin=None):
    command = [need("openssl"), *map(str, arguments)]
    return subprocess.run(command, input=stdin, check=True, capture_output=True).stdout


def issue(directory, name, *extensions, by=None, subject=None, rsa_bits=None):
    pair = Pair(directory / f"{name}.crt", directory / f"{name}.key")
    kind = [f"rsa:{rsa_bits}"] if rsa_bits else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    openssl(
        *("req", "-x509", "-config", "/dev/null", "-nodes", "-days", 2, "-newkey", *kind),
        *("-subj", subject or f"/CN={name}", "-keyout", pair.key, "-out", pair.certificate),
        *(("-CA", by.certificate, "-CAkey", by.key) if by else ()),
        *(word for extension in extensions for word in ("-addext", extension)),
    )
    return pair
