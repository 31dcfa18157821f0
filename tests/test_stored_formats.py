"""Every version of farm opens the run folder and the bundle that format 1 began with."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from farm.bundles.archive import open_archive
from farm.bundles.opening import read_manifest
from farm.bundles.packing import pack
from farm.results.documents import fields_of, to_json
from tests.support import farm

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
MADE_IN = "/tmp/farm-fixture"
OUTCOMES = ["crashed", "passed", "skipped"]


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FIXTURES / "run", tmp_path / "run")


@pytest.fixture
def run_with_its_files(run):
    facts = run / "run.json"
    facts.write_text(facts.read_text().replace(MADE_IN, json.dumps(str(FIXTURES))[1:-1]))
    return run


def as_stored(now, stored):
    """`now` without the fields that later versions have added."""
    if isinstance(now, dict) and isinstance(stored, dict):
        return {key: as_stored(now[key], stored[key]) for key in stored if key in now}
    if isinstance(now, list) and isinstance(stored, list) and len(now) == len(stored):
        return list(map(as_stored, now, stored))
    return now


def test_report_reads_every_field_of_the_run(run):
    facts = json.loads((run / "run.json").read_text())
    journal = [json.loads(line) for line in (run / "launches.jsonl").read_text().splitlines()]
    launches = {line["variant"]: line for line in journal if line.pop("format") == 1}
    stored = facts | {"launches": [launches[each["name"]] for each in facts["job"]["variants"]]}
    derived = json.loads((run / "results.json").read_text())
    done = farm("report", run, "--json")
    assert (done.code, done.outcomes) == (1, OUTCOMES)
    assert as_stored(done.json, stored) == stored
    assert derived.keys() <= done.json.keys()
    for name in ("report.html", "summary.md", "junit.xml"):
        assert "SIGSEGV" in (run / name).read_text(encoding="utf-8")


def test_compare_finds_the_crash_in_both(run):
    done = farm("compare", FIXTURES / "run", run)
    assert done.code == 0
    assert "SIGSEGV" in done.stdout
    assert "persist" in done.stdout.lower()


def test_the_run_can_be_bundled(run_with_its_files, tmp_path):
    manifest = pack(run_with_its_files, tmp_path).manifest
    assert (manifest.launch.variant, manifest.notes) == ("crashes", ())


@pytest.mark.lab
def test_resume_runs_what_the_journal_lacks(run_with_its_files):
    journal = run_with_its_files / "launches.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    kept = [line for line in lines if json.loads(line)["outcome"] != "passed"]
    journal.write_text("".join(kept))
    done = farm("run", "--resume", run_with_its_files, "--json")
    assert (done.code, done.outcomes) == (1, OUTCOMES)
    assert journal.read_text().startswith("".join(kept))


def test_every_field_of_the_bundle_is_read():
    with zipfile.ZipFile(FIXTURES / "bundle.zip") as packed:
        stored = json.loads(packed.read("bundle.json"))
    with open_archive(FIXTURES / "bundle.zip") as archive:
        now = json.loads(to_json(fields_of(read_manifest(archive))))
    assert as_stored(now, stored) == stored


def test_the_bundle_replays(serials, tmp_path):
    bundle = FIXTURES / "bundle.zip"
    # Not on the recorded device, where the offset in this host's build of mksh would count.
    done = farm("replay", bundle, "--devices", serials["android13"], "--json", cwd=tmp_path)
    assert (done.code, done.json["reproduced"]) == (1, True)
