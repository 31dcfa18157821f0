"""ARM code on an x86 Android 15 or later, whose threads each have two stacks."""

from dataclasses import replace

from farm.crash.records import Crash, Thread


def with_guest_stack(crash: Crash, guest_abi: str | None) -> Crash:
    """The program's own stack takes the place of the translator's, which is alike for all bugs."""
    twins = (it for it in crash.other_threads if it.tid == crash.tid and it.frames)
    if not (guest_abi and (guest := next(twins, None))):
        return crash
    translator = Thread(tid=crash.tid, name="(translator)", frames=crash.frames)
    others = (thread for thread in crash.other_threads if thread is not guest)
    return replace(crash, abi=guest_abi, frames=guest.frames, other_threads=(translator, *others))
