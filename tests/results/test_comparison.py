import random

import pytest

from farm.crash.records import Frame
from farm.results.comparison import compare_runs
from farm.runners.contract import Outcome
from tests.reports.runs import crash, device, launches, not_run, results


def kinds(comparison):
    names = ("new", "persisting", "fixed", "unconfirmed")
    return [name for name in names for _ in getattr(comparison, name)]


def crashing_at(pc, build_id, **fields):
    frames = (Frame(pc=pc, library="/data/libort.so", build_id=build_id, **fields),)
    failure = {"outcome": Outcome.CRASHED, "crash": crash(frames=frames)}
    return results(launches("a", 10, 10, failure=failure))


def timed(*latencies):
    return results([one for ms in latencies for one in launches("a", 1, ms=ms)])


def test_only_a_new_failure_that_is_not_known_fails():
    clean, crashing = results(launches("a", 10)), results(launches("a", 10, 5))
    known = results(launches("a", 10, 5, known=True))
    outcomes = [compare_runs(*pair) for pair in ((clean, crashing), (crashing, crashing))]
    assert [(kinds(one), one.exit_code) for one in outcomes] == [(["new"], 1), (["persisting"], 0)]
    assert compare_runs(clean, known).exit_code == 0


def test_a_rare_crash_is_fixed_after_exactly_the_launches_that_were_asked_for():
    old = results(launches("a", 100, 3))
    (change,) = compare_runs(old, results(launches("a", 100))).unconfirmed
    needed = change.launches_needed
    assert kinds(compare_runs(old, results(launches("a", needed - 1)))) == ["unconfirmed"]
    assert kinds(compare_runs(old, results(launches("a", needed)))) == ["fixed"]


@pytest.mark.parametrize(
    "new",
    [
        results(launches("a", 200, iterations_done=79), launches("b", 200)),
        results(launches("b", 900)),
        results(launches("a", 1), launches("b", 900)),
        results(
            launches("a", 200),
            launches("b", 200),
            devices=[device("b"), device("a", model="Other", emulator=True)],
        ),
    ],
    ids=["too short", "device missing", "device barely tried", "another device of that name"],
)
def test_passes_that_could_not_have_met_the_crash_do_not_fix_it(new):
    old = results(launches("a", 20, 10), launches("b", 20, 1))
    assert kinds(compare_runs(old, new)) == ["unconfirmed"]


def test_an_offset_may_move_in_another_build_but_not_in_the_same():
    old = crashing_at("0x100", "aa")
    rebuilt = compare_runs(old, crashing_at("0x180", "bb"))
    assert [one.old_signature for one in rebuilt.persisting] == ["SIGSEGV in libort.so+0x100"]
    assert kinds(compare_runs(old, crashing_at("0x180", "aa"))) == ["new", "unconfirmed"]


def test_symbols_do_not_make_a_crash_new():
    named = crashing_at("0x100", "aa", function="Run")
    assert kinds(compare_runs(crashing_at("0x100", "aa"), named)) == ["persisting"]


def test_runs_of_one_variant_pair_whatever_its_name():
    old, new = results(launches("a", 9, 9, "v1/cpu")), results(launches("a", 9, 0, "v2/cpu"))
    assert kinds(compare_runs(old, new)) == ["fixed"]


@pytest.mark.parametrize(
    "new",
    [
        results(launches("a", 3), finished=False),
        results(launches("a", 3), not_run("b", Outcome.LOST)),
        results(not_run("a", Outcome.SKIPPED)),
        results(launches("z", 3)),
    ],
)
def test_a_comparison_that_proves_nothing_does_not_pass(new):
    comparison = compare_runs(results(launches("a", 3)), new)
    assert comparison.exit_code == 3
    assert comparison.notes


@pytest.mark.parametrize(
    ("old", "new", "limit", "beyond_noise", "code"),
    [
        ((10, 10.1, 9.9), (12, 12.1, 11.9), 10, True, 1),
        ((10, 10.1, 9.9), (12, 12.1, 11.9), 25, True, 0),
        ((10, 10.1, 9.9), (12, 12.1, 11.9), None, True, 0),
        ((10, 14, 7), (12, 16, 9), 10, False, 0),
        ((10,), (10.8,), 5, False, 0),
        ((10,), (20,), 5, True, 1),
        ((20,), (10,), 5, True, 0),
    ],
)
def test_a_slowdown_must_pass_both_the_noise_and_the_limit(old, new, limit, beyond_noise, code):
    comparison = compare_runs(timed(*old), timed(*new), limit)
    assert (comparison.latency[0].beyond_noise, comparison.exit_code) == (beyond_noise, code)


def test_noise_alone_is_seldom_a_change():
    chance = random.Random(2)

    def noisy():
        return timed(*(chance.lognormvariate(2, 0.1) for _ in range(4)))

    assert sum(compare_runs(noisy(), noisy()).latency[0].beyond_noise for _ in range(300)) <= 7
