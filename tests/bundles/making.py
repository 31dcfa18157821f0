"""Runs and bundles for the tests."""

import hashlib
import json
import subprocess
import zipfile
from os import environ

from farm.bundles.archive import open_archive
from farm.bundles.opening import job_of, read_manifest, unpack


def members_of(bundle):
    with zipfile.ZipFile(bundle) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def run_plain_script(bundle, folder, serial, *arguments):
    with zipfile.ZipFile(bundle) as packed:
        packed.extractall(folder)
    return subprocess.run(
        ["sh", folder / "run.sh", *arguments],
        env={**environ, "ANDROID_SERIAL": serial},
        capture_output=True,
        text=True,
    )


def handmade(path, files=None, variant=None, members=(), manifest=None, **workload):
    """A bundle that is sound, but for what the arguments change."""
    files = {"files/program/work.sh": b"exit 1\n", **(files or {})}
    document = {
        "format": 1,
        "farm_version": "0",
        "signature": "The program exited with status 1.",
        "rate": {"failures": 1, "launches": 1},
        "launch": {"device": "device-1", "variant": "v", "index": 0, "outcome": "error"},
        "device": {"name": "device-1", "serial": "device-1"},
        "workload": {
            "variant": {"name": "v", "runner": "exec", **(variant or {})},
            "executable": "files/program/work.sh",
            **workload,
        },
        "files": [
            {"path": n, "kind": "other", "size": len(c), "sha256": hashlib.sha256(c).hexdigest()}
            for n, c in files.items()
        ],
        **(manifest or {}),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in (("bundle.json", json.dumps(document)), *files.items(), *members):
            packed.writestr(name, content)
    return path


def job_in(bundle, say=print, **limits):
    with open_archive(bundle, **limits) as archive:
        manifest = read_manifest(archive)
        return job_of(manifest.workload, unpack(archive, manifest, {}), say)
