"""For the commands that take either a model or one prompt of a run."""

from typing import TYPE_CHECKING, Any

from causal.errors import InputError

if TYPE_CHECKING:
    from causal.system import System
    from reports.records import Verdict


def chosen(**options: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


def refuse_run_options(source: str, **options: Any) -> None:
    for name in chosen(**options):
        raise InputError(f"--{name} is for a run folder, and {source} is not one")


def prompt_of(
    folder: str, index: int | None, task: str | None, device: str | None
) -> tuple["Verdict", "System"]:
    from reports.run import load_run

    run = load_run(folder)  # a folder that is no run is refused before torch is imported

    from instruments.transformer.replay import system_of, verdict_of

    return verdict_of(run, index or 0, task), system_of(run, index or 0, task, device)
