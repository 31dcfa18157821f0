"""Carries an error from the lab's process to the one that asked, as JSON."""

from typing import Any

from farm.errors import FarmError, InputError, LabError


def report_of(error: FarmError) -> list[Any]:
    return [isinstance(error, InputError), error.problem, error.remedy]


def error_of(report: list[Any]) -> FarmError:
    bad_input, problem, remedy = report
    return (InputError if bad_input else LabError)(problem, remedy)
