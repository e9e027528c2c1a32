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
        raise InputError(f"--{name.replace('_', '-')} is for a run folder, and {source} is not one")


def prompt_of(
    folder: str, index: int | None, task: str | None, **loading: Any
) -> tuple["Verdict", "System"]:
    """`loading` has `model`, `device` and `trust_remote_code`, where the user gave them."""
    from reports.run import load_run

    run = load_run(folder)  # a folder that is no run is refused before torch is imported

    from instruments.transformer.replay import system_of, verdict_of

    return verdict_of(run, index or 0, task), system_of(run, index or 0, task, **loading)


def variables_named(given: list[str], verdict: "Verdict", system: "System") -> list[str]:
    """The prompt's variables, from components written in any way that `search` takes."""
    from instruments.transformer.names import canonical, indices

    names = [variable.name for variable in system.variables]
    components = list(dict.fromkeys(name.partition("@")[0] for name in names))
    found: dict[int, None] = {}
    for name in canonical(given, components, None if names == components else verdict.positions):
        if not (covered := indices([name], system.variables, verdict.positions)):
            raise InputError(
                f"prompt {verdict.index} has no variable {name}: its positions run from "
                f"{names[0].partition('@')[2]} to {verdict.positions['END']}"
            )
        found |= dict.fromkeys(sorted(covered))
    return [names[index] for index in found]
