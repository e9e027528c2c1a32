"""A run of each released format opens, whole. The fixtures are never rewritten."""

import json
from pathlib import Path

import pytest

import reports


def within(stored, opened):
    """Whether all that was stored is there, unchanged. A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in opened and within(value, opened[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(opened) and all(map(within, stored, opened))
    return stored == opened


@pytest.mark.parametrize("name", ["format1/cilp", "format1/transformer"])
def test_a_stored_run_opens_whole(name, tmp_path):
    folder = Path(__file__).parents[1] / "fixtures" / name
    lines = [json.loads(line) for line in (folder / "verdicts.jsonl").read_text().splitlines()]

    run = reports.load_run(folder)

    assert run.finished
    assert within(json.loads((folder / "run.json").read_text()), run.info.model_dump(mode="json"))
    assert within(lines, [verdict.model_dump(mode="json") for verdict in run.verdicts])
    causes = [cause for line in lines for cause in line["causes"] + line.get("beyond_bound", [])]
    assert len(run.causes) == len(causes) > 0
    assert len(run.components) == len((folder / "components.csv").read_text().splitlines()) - 1
    reports.write_report(run, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().rstrip().endswith("</html>")
