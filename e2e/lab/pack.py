"""Writes images in buildah's `dir:` form to standard output as one OCI archive.

usage: pack.py KNOWN NAME=DIRECTORY...
Blobs listed in the file KNOWN are left out: containerd takes them from its own store.
"""

import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path


def add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def main(known_file: str, *images: str) -> None:
    known = Path(known_file).read_text().split()
    manifests = []
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for image in images:
            name, directory = image.split("=", 1)
            manifest = Path(directory, "manifest.json").read_bytes()
            digest = hashlib.sha256(manifest).hexdigest()
            add(archive, f"blobs/sha256/{digest}", manifest)
            for blob in Path(directory).glob("?" * 64):
                if blob.name not in known:
                    archive.add(blob, f"blobs/sha256/{blob.name}")
            manifests.append(
                {
                    "mediaType": "application/vnd.oci.image.manifest.v1+json",
                    "digest": f"sha256:{digest}",
                    "size": len(manifest),
                    "annotations": {"io.containerd.image.name": name},
                }
            )
        add(archive, "oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
        index = {"schemaVersion": 2, "manifests": manifests}
        add(archive, "index.json", json.dumps(index).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
