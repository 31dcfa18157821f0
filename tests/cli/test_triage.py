import io
import json
import subprocess
import sys
import zipfile

import pytest

from farm.crash.triage import triage
from farm.native.elf import read_elf
from tests.crash.pastes import FATAL
from tests.crash.samples import ON_DEVICE, build_kernel, pc_of, tombstone


def farm(*arguments, stdin=""):
    command = [sys.executable, "-m", "farm", "triage", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_kernel(tmp_path_factory.mktemp("built") / "libkernel.so")


def report(library, place):
    pc = f"{int(pc_of(library, 'Compute'), 16):016x}  {place}"
    return "\n".join(tombstone()).replace(f"0000000000001110  {ON_DEVICE}", pc)


def pack(path, name, content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("classes.dex", "x" * 100)
        archive.writestr(name, content)
    return path


@pytest.mark.lab
def test_a_paste_is_symbolized_from_an_aar_in_a_build_tree(library, tmp_path):
    pack(tmp_path / "demo.aar", "jni/x86_64/libother.so", library.read_bytes())
    text = report(library, f"{ON_DEVICE} (BuildId: {read_elf(library).build_id})")
    done = farm("-", "--symbols", tmp_path, "--symbolizer", "llvm", "--json", stdin=text * 60)
    document = json.loads(done.stdout)
    assert (done.returncode, document["format"], document["notes"]) == (0, 1, [])
    assert document["groups"] == [
        {"signature": "SIGSEGV in demo::Compute", "count": 60, "diagnoses": []}
    ]
    assert [source["line"] for source in document["crashes"][0]["frames"][0]["source"]] == [2, 3, 4]


@pytest.mark.lab
def test_a_frame_that_names_only_its_apk_and_one_of_another_build(library, tmp_path):
    apk = pack(
        tmp_path / "a.apk", "lib/x86_64/libkernel.so", library.read_bytes(), zipfile.ZIP_STORED
    )
    offset = apk.read_bytes().index(b"\x7fELF")
    places = [f"/data/app/x/base.apk (offset {offset:#x})", f"{ON_DEVICE} (BuildId: 0123)"]
    text = "".join(report(library, place) for place in places).replace("arm64", "x86_64")
    result = triage(io.StringIO(text), symbols=apk)
    named, other = (crash.frames[0] for crash in result.crashes)
    assert (len(named.source), named.source_unverified, other.source) == (3, True, ())
    assert any("mismatch" in note and "a.apk!lib/x86_64/" in note for note in result.notes)


@pytest.mark.lab
def test_symbols_that_fit_no_frame_are_mentioned(library):
    result = triage(io.StringIO(report(library, "/data/libelse.so")), symbols=library)
    assert "--symbols added nothing" in result.notes[0]


def test_the_terminal_account_keeps_a_reports_text_harmless():
    lone = FATAL.replace("101", "7")
    text = "\n".join([lone, *tombstone(message="Scudo ERROR: [red]\x1b]0;title\x07")])
    done = farm("-", stdin=f"{text}\ntest case dir doesn't exist")
    for part in ("Likely (heap-corruption)", "[red]\\x1b]0;", "(missing-test-case)", "thread 7 w"):
        assert part in done.stdout
    assert done.stdout.endswith("1 crash in 1 group. 1 fatal signal with no dump.\n")


def test_no_crash_is_an_answer_and_no_file_is_an_error(tmp_path):
    done = farm("-", stdin="all is well")
    assert (done.returncode, done.stdout) == (0, "No crash found, and no rule matched.\n")
    done = farm(tmp_path / "absent.txt", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "absent.txt" in done.stderr
