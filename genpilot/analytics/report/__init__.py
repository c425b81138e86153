"""`report.html`: one page that opens offline."""

from genpilot.analytics.report.page import REPORT, write_report

__all__ = ["REPORT", "write_report"]
