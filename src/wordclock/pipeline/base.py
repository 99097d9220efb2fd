"""What the scheduler works with: models, routes, tasks and jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from wordclock.asr.base import Encoded, Recognizer
from wordclock.speakers.loading import SpeakerModel
from wordclock.vad.segmentation import Vad


class Models(NamedTuple):
    """The networks that stages use. They share one backend."""

    recognizer: Recognizer
    vad: Vad
    speakers: SpeakerModel


class Started(NamedTuple):
    """What the first half of a route hands to the second."""

    inputs: list[Any]  # one for each task that needs the recogniser
    batch: Encoded | None


class Route(NamedTuple):
    """The stages that a batch of tasks goes through. Running them again gives the same results.

    `start` gets the encoder going, perhaps before the batch before is finished. `identify` is for what
    depends on earlier windows, and sees the batches one by one, in order. `finish` may run on several at
    once. It returns results by task, and leaves out those that hold no speech.
    """

    start: Callable[[Models, Sequence[Any]], Started]
    finish: Callable[[Models, Started], Mapping[Any, Any]]
    identify: Callable[[Models, Started], Started] = lambda models, started: started


class Job(ABC):
    """One recording on its way. It offers tasks, takes their results, and holds all the state."""

    is_interactive = False  # if so, `next_task` never waits for audio, so it holds up no other job
    is_urgent = False  # if so, it may go before a batch of other jobs that is already being encoded
    is_live = False  # if so, other jobs get only a small part of each batch, so that it never waits long

    def __init__(self) -> None:
        self.done, self.updates = False, 0
        self.error: Exception | None = None
        self.on_update: Callable[[], Any] = lambda: None  # called on the thread that runs the batch

    @abstractmethod
    def next_task(self) -> tuple[Route, Any] | None:
        """Return a hashable task and its route, or None if there is none for now."""

    @abstractmethod
    def accept(self, task: Any, result: Any) -> None:
        """Take a task's result, which is None if it held no speech."""

    @abstractmethod
    def tasks_left(self) -> float:
        """Estimate how many tasks it has out, and could offer without waiting for them."""

    def retries_waiting(self) -> int:
        """Return how many of the tasks that it could offer are parts of earlier ones."""
        return 0

    def is_gathering(self) -> bool:
        """Return whether it has too few tasks so far for a batch to be worth its fixed cost."""
        return False

    def updated(self) -> None:
        self.updates += 1
        self.on_update()

    def close(self, error: Exception | None = None) -> None:
        """End the job, from any thread. Only the first call counts."""
        if not self.done:
            self.error, self.done = error, True
            self.updated()


class Checkpoints(Protocol):
    """Where a job keeps its finished work as JSON values, so that a later run can resume it."""

    def get(self, key: int | str) -> Any | None: ...

    def put(self, key: int | str, record: Any) -> None: ...
