"""Writes a run's reports into its folder."""

from farm.reports.account import Account
from farm.reports.delivery import Delivery
from farm.reports.junit import junit_xml
from farm.reports.markdown import summary_markdown
from farm.reports.page import report_html
from farm.results.documents import write_whole
from farm.results.records import Results
from farm.results.run_folder import RunFolder


def write_reports(results: Results, folder: RunFolder, delivery: Delivery) -> None:
    account = Account(results)
    write_whole(folder.path / "junit.xml", junit_xml(account))
    write_whole(folder.path / "summary.md", summary_markdown(account))
    write_whole(folder.path / "report.html", report_html(account, folder.path))
    table = folder.path / "launches.csv"
    if delivery.csv or table.exists():  # one from an earlier call must not go stale
        from farm.reports.spreadsheet import launches_csv

        write_whole(table, launches_csv(results.launches))
