"""A run: its verdicts, its tables and its view in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from reports.components import ComponentRow, component_rows
from reports.files import read_info, read_verdicts
from reports.outline import outline_of
from reports.records import RunInfo, Verdict
from reports.verdicts import Verdicts

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Run:
    info: RunInfo
    verdicts: Sequence[Verdict]
    folder: Path | None = None

    @property
    def planned(self) -> int:
        """How many verdicts the finished run has."""
        return sum(self.info.tasks.values())

    @property
    def finished(self) -> bool:
        return len(self.verdicts) >= self.planned

    @cached_property
    def by_task(self) -> dict[str, Verdicts]:
        """Every task of the run; one that it has not reached has no verdicts."""
        verdicts = Verdicts.of(self.verdicts)
        return {task: verdicts.of_task(task) for task in self.info.tasks}

    @cached_property
    def rows_by_task(self) -> dict[str, list[ComponentRow]]:
        return {
            task: component_rows(self.info, task, verdicts)
            for task, verdicts in self.by_task.items()
        }

    @property
    def table(self) -> list[ComponentRow]:
        """The rows of `components.csv`."""
        return [row for rows in self.rows_by_task.values() for row in rows]

    @property
    def components(self) -> DataFrame:
        """A row for each task and component, as in `components.csv`."""
        from reports.frames import components_frame

        return components_frame(self.table)

    @property
    def causes(self) -> DataFrame:
        """A row for each cause of each input."""
        from reports.frames import causes_frame

        return causes_frame(self.verdicts)

    @property
    def prompts(self) -> DataFrame:
        """A row for each input, explained or not, with its covariates."""
        from reports.frames import prompts_frame

        return prompts_frame(self.verdicts)

    @property
    def effects(self) -> DataFrame:
        """A row for each input and variable: its own effect beside its roles."""
        from reports.frames import effects_frame

        return effects_frame(self.verdicts)

    def write(self, folder: str | Path | None = None) -> Run:
        """Store the run as a folder, by default under runs/, and give the stored run."""
        from reports.store import RunWriter, default_folder

        with RunWriter(folder or default_folder(self.info), self.info) as writer:
            for verdict in self.verdicts[writer.done :]:
                writer.append(verdict)
            return writer.finish()

    def __repr__(self) -> str:
        count = f"{len(self.verdicts)} verdicts"
        if not self.finished:
            count = f"unfinished, {len(self.verdicts)} of {self.planned} verdicts"
        where = f", in {str(self.folder)!r}" if self.folder else ""
        return f"<Run of {self.info.model.name!r} on {list(self.info.tasks)}: {count}{where}>"

    def _repr_html_(self) -> str:
        from reports.page import notebook_view

        return notebook_view(self)


def load_run(folder: str | Path) -> Run:
    """Read a run, finished or not, even while it is being written. The folder is not changed."""
    folder = Path(folder)
    info = read_info(folder)
    stored = read_verdicts(folder, info)
    return Run(info, Verdicts((outline_of(verdict), line) for verdict, line in stored), folder)
