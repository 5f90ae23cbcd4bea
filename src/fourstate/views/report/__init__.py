"""The report: one HTML file that makes no requests."""

from __future__ import annotations

from fourstate.views.report.assembly import page

__all__ = ["page"]
