"""Self-contained HTML pages, made from results alone."""

from wam.report.page import Chart, Page, Section, Table

__all__ = ["Chart", "Page", "Section", "Table"]
