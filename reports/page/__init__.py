"""Pages that work offline: a run's report, and a comparison of runs."""

from html import escape
from pathlib import Path
from typing import Any


def notebook_view(run: Any) -> str:
    return f"<p>{escape(run.info.model.name)}</p>"


def write_report(run: Any, path: str | Path) -> None:
    Path(path).write_text(f"<!doctype html>{notebook_view(run)}", encoding="utf-8")


def write_comparison(comparison: Any, path: str | Path) -> None:
    Path(path).write_text(f"<!doctype html>{escape(str(comparison))}", encoding="utf-8")
