"""What must hold for any job, however it was made."""

from collections import Counter

from farm.errors import InputError
from farm.job.job import Job
from farm.job.values import ABOUT_VARIABLE_NAMES, is_variable_name
from farm.runners.variant import Variant


def check_job(job: Job) -> None:
    if not job.variants:
        raise InputError("The job has no variant.", "Give it at least one.")
    ((name, count),) = Counter(variant.name for variant in job.variants).most_common(1)
    if count > 1:
        raise InputError(f"{count} variants are called {name!r}.", "Give each its own name.")


def check_variant(variant: Variant) -> None:
    if (variant.iterations is None) == (variant.duration is None):
        raise InputError(
            f"{variant.name} needs either iterations or a duration.", "Set the other to None."
        )
    # Even in quotes, a shell takes some odd names for code.
    for name in variant.env:
        if not is_variable_name(name):
            raise InputError(
                f"{name!r} cannot be the name of an environment variable.",
                ABOUT_VARIABLE_NAMES,
            )
