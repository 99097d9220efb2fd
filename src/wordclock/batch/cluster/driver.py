"""Join a Ray cluster, and keep a worker with a model of its own alive on each share of it."""

import logging
import os
import secrets
import socket
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from wordclock.batch.cluster.coordinator import Coordinator, NoWorkYet
from wordclock.batch.cluster.dispatch import Dispatch
from wordclock.batch.cluster.worker import Answer, Call, Worker
from wordclock.batch.naming import STANDARD_INPUT, Entry
from wordclock.batch.recipe import Recipe
from wordclock.batch.report import Report
from wordclock.batch.resume import prune_journals
from wordclock.errors import ModelError, UsageError, WordclockError
from wordclock.options import ModelOptions
from wordclock.overrides import attribute_set, environment_set
from wordclock.terminal import log
from wordclock.version import __version__

# Under `uv run`, Ray would otherwise upload the current folder, recordings and all.
ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# Only messages pass through the object store, which would otherwise claim 30% of the memory.
LOCAL_SETTINGS: dict[str, Any] = {"include_dashboard": False, "object_store_memory": 1 << 28}
MOST_FALSE_STARTS = 3
LOCAL_TOKEN = secrets.token_hex()  # for every local cluster, since Ray keeps the first that a process used


class Share(NamedTuple):
    """What one worker has of its machine."""

    cpus: int
    gpus: int


def run_on_cluster(recipe: Recipe, entries: Sequence[Entry], address: str) -> Iterator[Report]:
    """Do what `run_files` does, on a cluster. The address `local` starts a cluster on this machine."""
    if not find_spec("ray"):
        raise UsageError("--ray needs another package: pip install 'wordclock[ray]'")
    if any(entry.path == STANDARD_INPUT for entry in entries):
        raise UsageError("--ray spreads files, and cannot read standard input")
    if recipe.model_options.device not in ("auto", "cpu", "cuda"):
        raise UsageError("with --ray the device is auto, cpu or cuda; CUDA_VISIBLE_DEVICES picks the GPUs")
    prune_journals()
    with connected(address) as ray:
        machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        chosen = shares(machines, recipe.model_options)[: len(entries)]
        kind = "GPU" if chosen[0].gpus else "CPU"
        log.info("starting %d %s worker%s", len(chosen), kind, "s" * (len(chosen) > 1))
        yield from Driver(ray, recipe, entries, chosen).run()


def shares(machines: Sequence[dict[str, float]], options: ModelOptions) -> list[Share]:
    """Return a share for each GPU. Without GPUs, one for each machine, or for every `threads` cores."""
    sizes = [Share(int(machine.get("CPU", 0)), int(machine.get("GPU", 0))) for machine in machines]
    found = [Share(cpus // gpus, 1) for cpus, gpus in sizes for _ in range(gpus) if options.device != "cpu"]
    if not found and options.device != "cuda":
        for cpus in filter(None, (size.cpus for size in sizes)):
            each = min(options.threads or cpus, cpus)
            found += [Share(each, 0)] * (cpus // each)
    if not found:
        raise ModelError(f"the cluster has no {'GPU' if options.device == 'cuda' else 'CPU'} to work on")
    return sorted(found, reverse=True)  # or a small worker might take the only place of a large one


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Join the cluster, and yield the `ray` module."""
    is_local = address == "local"
    if address not in ("local", "auto"):
        _check_reachable(address)
    with environment_set(**ENVIRONMENT):
        import ray

        settings = LOCAL_SETTINGS if is_local else {}
        try:
            with _on_loopback_alone() if is_local else nullcontext():
                try:
                    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **settings)
                except Exception as error:  # Ray's failures to connect share no base
                    raise WordclockError(f"cannot use the Ray cluster {address}: {_cause(error)}") from error
                yield ray
        finally:
            ray.shutdown()


@contextmanager
def _on_loopback_alone() -> Iterator[None]:
    """Keep a local Ray off the network, for which it has no settings.

    It listens on every interface unless it is in the one-machine mode that it has for macOS and Windows.
    And with the dashboard and usage statistics off, it still starts the dashboard's process, which asks
    three clouds' metadata addresses where it is running.
    """
    from ray._private import node, ray_constants

    with (
        # A token for this process alone, or Ray would save one in the user's home.
        environment_set(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_AUTH_TOKEN=LOCAL_TOKEN),
        attribute_set(ray_constants, "ENABLE_RAY_CLUSTER", False),
        attribute_set(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


def _check_reachable(address: str) -> None:
    """Fail at once if nothing listens there. Ray would go on trying for minutes."""
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise UsageError(f"--ray must be local, auto, HOST:PORT or ray://HOST:PORT, not {address!r}")
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise WordclockError(f"cannot reach the Ray cluster {address}: {error.strerror or error}") from error


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]


class Driver:
    """Keeps a worker alive on each share, and runs their calls."""

    def __init__(self, ray: Any, recipe: Recipe, entries: Sequence[Entry], shares: Sequence[Share]) -> None:
        self._ray, self._recipe, self._shares = ray, recipe, shares
        self._dispatch = Dispatch(entries, len(shares))
        self._actors: dict[int, Any] = {}
        self._coordinators: dict[int, Coordinator] = {}
        self._listening: dict[Any, int] = {}  # workers, by the promise of their next calls
        self._idle: dict[int, Call] = {}  # those that have asked for a file when there was none
        self._false_starts: Counter[int] = Counter()

    def run(self) -> Iterator[Report]:
        for worker in range(len(self._shares)):
            self._start(worker)
        while self._dispatch.left:
            while self._idle and self._dispatch.waiting:
                worker, call = self._idle.popitem()
                yield from self._serve(worker, [call])
            (promise,), _ = self._ray.wait(list(self._listening))
            worker = self._listening.pop(promise)
            try:
                calls = self._ray.get(promise)
            except self._ray.exceptions.RayError as error:
                yield from self._replace(worker, error)
            else:
                yield from self._serve(worker, calls)

    def _start(self, worker: int) -> None:
        cpus, gpus = self._shares[worker]
        options = replace(self._recipe.model_options, device="cuda" if gpus else "cpu", threads=cpus)
        actor = self._ray.remote(num_cpus=cpus, num_gpus=gpus)(Worker)
        self._actors[worker] = actor.remote(
            replace(self._recipe, model_options=options), os.getcwd(), __version__
        )
        self._coordinators[worker] = Coordinator(self._dispatch, worker)
        self._listen(worker, None)

    def _listen(self, worker: int, answer: Answer | None) -> None:
        self._listening[self._actors[worker].exchange.remote(answer)] = worker

    def _serve(self, worker: int, calls: list[Call]) -> Iterator[Report]:
        """Run a worker's calls. It waits for each answer, so at most one of them needs one."""
        coordinator, answer = self._coordinators[worker], None
        for call in calls:
            try:
                answer = answered(coordinator, call) or answer
            except NoWorkYet:
                self._idle[worker] = call
        if worker not in self._idle:
            self._listen(worker, answer)
        while coordinator.reports:
            yield coordinator.reports.popleft()
        if coordinator.error:
            raise coordinator.error

    def _replace(self, worker: int, error: Exception) -> list[Report]:
        self._ray.kill(self._actors[worker])
        self._false_starts[worker] = (
            1 if self._coordinators[worker].has_loaded else self._false_starts[worker] + 1
        )
        failed = self._dispatch.died(worker)
        if self._false_starts[worker] <= MOST_FALSE_STARTS:
            log.warning("worker %d died; its files go on from where it stopped", worker + 1)
            self._start(worker)
            return failed
        del self._dispatch.held[worker]
        if not self._dispatch.held:
            raise ModelError(f"no worker could be started: {_cause(error)}")
        log.warning(
            "worker %d cannot be started, so the others go on without it: %s", worker + 1, _cause(error)
        )
        return failed


def answered(coordinator: Coordinator, call: Call) -> Answer | None:
    """Run one call, and return its answer if it needs one."""
    try:
        answer = Answer(call.method(coordinator, *call.arguments))
    except (WordclockError, OSError) as error:
        answer = Answer(error=error)
    return answer if call.needs_answer else None
