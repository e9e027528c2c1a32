"""Share a study's prompts among Ray workers, and take their verdicts back in order."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from causal.errors import InputError
from instruments.settings import Machine, Settings
from instruments.transformer.cases import Case
from instruments.transformer.judge import Judge
from instruments.transformer.loading import choose_device, fingerprint, load_bridge
from instruments.transformer.model import Transformer
from instruments.transformer.packing import GPU_WINDOW
from reports.records import RunInfo, Verdict

RETRIES = 3
"""How often one window is tried again after its worker is lost."""
MOST_WORKERS = 1024
JudgeAll = Callable[[Iterable[Sequence[Case]]], Iterator[list[Verdict]]]


class Worker:
    """Loads the model on first use, so that a failure reaches the driver as itself."""

    def __init__(self, info: RunInfo, device: str, threads: int, trust_remote_code: bool) -> None:
        torch.set_num_threads(threads)
        self._info, self._device, self._trust = info, device, trust_remote_code
        self._judge: Judge | None = None

    def verdicts(self, number: int, cases: Sequence[Case]) -> tuple[int, list[Verdict]]:
        self._judge = self._judge or self._load()
        return number, self._judge.verdicts(cases)

    def _load(self) -> Judge:
        model = self._info.model
        settings = Settings(**{k: v for k, v in self._info.settings.items() if k != "tasks"})
        bridge = load_bridge(
            model.name,
            device=choose_device(self._device),
            dtype=getattr(torch, settings.dtype),
            trust_remote_code=self._trust,
        )
        if fingerprint(bridge) != model.fingerprint:
            raise InputError(f"{model.name} is not the same model on every worker")
        return Judge(Transformer(bridge), settings, self._info.references)


@dataclass(frozen=True, slots=True)
class Cluster:
    machine: Machine

    @staticmethod
    def asked_for(machine: Machine, model: Any, tokenizer: Any) -> "Cluster | None":
        if machine.workers is not None and not 1 <= machine.workers <= MOST_WORKERS:
            raise InputError(f"--workers is from 1 to {MOST_WORKERS}, not {machine.workers}")
        if machine.workers is None and machine.ray_address is None:
            return None
        if find_spec("ray") is None:
            raise InputError("workers need Ray: install this package with its [ray] extra")
        if not isinstance(model, str | Path) or tokenizer is not None:
            raise InputError("each worker loads the model itself: save it, and give the folder")
        if machine.device not in (None, "cpu", "cuda"):
            raise InputError(
                f"workers run on cpu or cuda, and Ray picks the GPU: not {machine.device}"
            )
        return Cluster(machine)

    @property
    def description(self) -> str:
        return f"Ray workers ({self.machine.device or 'cuda if present'})"

    @contextmanager
    def started(self, info: RunInfo) -> Iterator[tuple[int, JudgeAll]]:
        """The window size, and a function from windows of cases to their verdicts."""
        with _connected(self.machine.ray_address) as ray:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            device, count, threads = layout(nodes, self.machine)
            remote = ray.remote(
                num_gpus=int(device == "cuda"),
                num_cpus=threads if device == "cpu" else 0,
                max_restarts=-1,
                max_task_retries=RETRIES,
            )(Worker)
            trust = self.machine.trust_remote_code
            actors = [remote.remote(info, device, threads, trust) for _ in range(count)]
            size = (
                min(GPU_WINDOW, ceil(sum(info.tasks.values()) / count)) if device == "cuda" else 1
            )
            try:
                yield size, lambda windows: _in_order(ray, actors, windows)
            finally:
                for actor in actors:
                    ray.kill(actor)


def layout(nodes: list[dict[str, float]], machine: Machine) -> tuple[str, int, int]:
    """The device, how many workers, and each one's threads. A worker must fit on one node."""
    gpus, cpus = ([int(node.get(kind, 0)) for node in nodes] for kind in ("GPU", "CPU"))
    device = machine.device or ("cuda" if any(gpus) else "cpu")
    room = sum(gpus if device == "cuda" else cpus)
    count = machine.workers or (room if device == "cuda" else sum(map(bool, cpus)))
    if not 0 < count <= room:
        raise InputError(f"{count or 1} workers need a {device} device each, and Ray has {room}")
    fitting = [n for n in range(1, max(cpus) + 1) if sum(c // n for c in cpus) >= count]
    return device, count, max(fitting, default=1)


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    """Ray, started here unless the caller has started it already."""
    # Ray reads these on import. Left alone, it would upload the folder that `uv run` ran in, and
    # a local Ray would listen on the network.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    if address is None:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield ray
        return
    local = {} if address else {"include_dashboard": False, "object_store_memory": 2**28}
    try:
        # Without a dashboard, Ray's API server only runs its usage reporter, which asks the cloud
        # providers' metadata services who they are even when reporting is off. No option stops it.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(address or "local", log_to_driver=False, logging_level="error", **local)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot reach Ray at {address or 'this machine'}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _in_order(
    ray: Any, actors: list[Any], windows: Iterable[Sequence[Case]]
) -> Iterator[list[Verdict]]:
    """A worker takes the next window as soon as it is free, so results come out of order."""
    pool, early, due = ray.util.ActorPool(actors), {}, 0
    results = pool.map_unordered(lambda actor, job: actor.verdicts.remote(*job), enumerate(windows))
    try:
        for number, verdicts in results:
            early[number] = verdicts
            while due in early:
                yield early.pop(due)
                due += 1
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise OSError(
            f"a worker was lost {RETRIES + 1} times on the same prompts: {error}"
        ) from error
