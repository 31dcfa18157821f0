import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.crash.records import Crash, Frame
from farm.errors import ExitCode, InputError
from farm.job.job import Job
from farm.results.journal import Journal
from farm.results.records import Launch, Results, RunFacts
from farm.runners.contract import Outcome


def launch(index=0, outcome="passed", **fields):
    return Launch(device="d", variant="v", index=index, outcome=Outcome(outcome), **fields)


@settings(max_examples=30)
@given(st.text(), st.integers(1, 200))
def test_a_journal_cut_anywhere_keeps_its_whole_lines(tmp_path_factory, text, cut):
    path = tmp_path_factory.mktemp("journal") / "launches.jsonl"
    first = launch(outcome="crashed", crash=Crash(abort_message=text, frames=(Frame(pc="0x1"),)))
    journal = Journal(path)
    journal.append(first)
    journal.append(launch(1))
    path.write_bytes(path.read_bytes()[:-cut])
    Journal(path).append(launch(2))
    assert Journal(path).launches == (first, launch(2))


def test_a_result_replaces_the_loss_of_the_same_launch(tmp_path):
    journal = Journal(tmp_path / "j")
    journal.append(launch(outcome="lost"))
    assert not journal.has_result(launch().key)
    journal.append(launch())
    assert Journal(tmp_path / "j").launches == (launch(),)


@pytest.mark.parametrize(("line", "message"), [("[]", "damaged"), ('{"format": 2}', "Upgrade")])
def test_a_journal_that_cannot_be_read_says_so(tmp_path, line, message):
    (tmp_path / "j").write_text(f"{line}\n")
    with pytest.raises(InputError, match=message):
        Journal(tmp_path / "j")


@pytest.mark.parametrize(
    ("outcomes", "code"),
    [
        ("passed skipped", ExitCode.PASSED),
        ("passed lost", ExitCode.LAB_FAILED),
        ("skipped", ExitCode.LAB_FAILED),
        ("", ExitCode.LAB_FAILED),
        ("lost hung passed", ExitCode.WORKLOAD_FAILED),
    ],
)
def test_exit_codes(outcomes, code):
    facts = RunFacts(id="", farm_version="", started_at="", job=Job(variants=()), finished=True)
    launches = tuple(launch(*numbered) for numbered in enumerate(outcomes.split()))
    assert Results(run=facts, launches=launches, groups=()).exit_code is code
