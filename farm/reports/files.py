"""Writes a run's reports into its folder."""

from farm.reports.delivery import Delivery
from farm.reports.wording import verdict
from farm.results.documents import write_whole
from farm.results.records import Results
from farm.results.run_folder import RunFolder


def write_reports(results: Results, folder: RunFolder, delivery: Delivery) -> None:
    write_whole(folder.path / "summary.md", verdict(results) + "\n")
