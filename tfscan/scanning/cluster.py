"""Score a scan's chunks on Dask distributed, which does all the scheduling and retrying."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

from tfscan import __version__
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.parallel import in_order
from tfscan.engines.hardware import choose_hardware
from tfscan.genome.genome import Genome
from tfscan.models.model import Model
from tfscan.scanning.search import Findings, Search
from tfscan.scoring.grid import Chunk
from tfscan.scoring.scorer import Scorer

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
CALLS_PER_TASK = 4  # so that a task takes far longer than its messages
TASKS_PER_THREAD = 8
RECOUNT_SECONDS = 2
SEAT = "tfscan-seat"

log = logging.getLogger(__name__)


class Cluster:
    """Runs a scan on Dask workers, which read the genomes themselves and are sent the models and open chromatin."""

    def __init__(
        self,
        client: "Client",
        models: Sequence[Model],
        device: str,
        genomes: Sequence[Path],
        chromatin: Mapping[Path, OpenChromatin],
    ) -> None:
        self._client, self._threads, self._counted_at = client, 0, -math.inf
        _wait_for_tfscan(client)
        client.subscribe_topic("all", _report_lost_worker)
        self._stamps = {path.resolve(): _stamp(path) for path in genomes}
        by_genome = {path.resolve(): peaks for path, peaks in chromatin.items()}
        # The worker state is a task's result, not scattered data, so that Dask can rebuild it when workers die.
        self._state = client.submit(partial(_WorkerState, __version__, list(models), device, by_genome), pure=False)
        self.device: str
        self.engine_names: list[str]
        self.device, self.engine_names, windows = self._submit(_WorkerState.describe, stamps=self._stamps).result()
        self.windows_per_task: int = CALLS_PER_TASK * windows

    def run(self, search: Search, genome: Genome, tasks: Iterable[list[Chunk]]) -> Generator[Findings, None, None]:
        path = genome.path.resolve()
        submit = partial(self._submit, _WorkerState.run, search=search, path=path, stamp=self._stamps[path])
        yield from in_order((submit(chunks=chunks) for chunks in tasks), self._tasks_in_flight)

    def _tasks_in_flight(self) -> int:
        """Return how many tasks to keep submitted. Threads are recounted regularly, as workers come and go."""
        if time.monotonic() > self._counted_at + RECOUNT_SECONDS:
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return TASKS_PER_THREAD * max(self._threads, 1)

    def _submit(self, method: Any, **arguments: object) -> Any:
        # Inside a partial, Dask does not search the arguments for its own keys.
        return self._client.submit(partial(method, **arguments), self._state, pure=False)


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    """Connect to a Dask scheduler, and turn Dask's exceptions inside the block into messages for the user."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm.core import CommClosedError
    except ImportError as error:
        raise TfscanError("--scheduler needs Dask. In tfscan's clone, run: pip install '.[cluster]'") from error
    remedy = "Give the address that `dask scheduler` prints, such as tcp://node1:8786."
    if not address.strip():  # Dask would start a cluster of its own
        raise UsageError(f"--scheduler is empty. {remedy}")
    try:
        # Dask's own timeout does not cover a port that accepts and stays silent, as the dashboard's does.
        client = _within(2 * CONNECT_SECONDS, partial(Client, address, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:  # TypeError: a worker's port, or TLS without its settings
        raise TfscanError(f"No Dask scheduler answers at {address} ({str(error) or 'timed out'}). {remedy}") from error
    try:
        yield client
    except KilledWorker as error:
        raise TfscanError(
            "Several workers died on one chunk, so Dask gave it up. Their logs say why: they may need more memory."
        ) from error
    except (CancelledError, CommClosedError, ClosedClientError) as error:
        raise TfscanError(f"The connection to the scheduler at {address} was lost. Its log may say why.") from error
    finally:
        client.close()


def _within(seconds: float, open_client: Callable[[], "Client"]) -> "Client":
    outcome: Future[Client] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(open_client())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=attempt, daemon=True).start()
    return outcome.result(seconds)


def _wait_for_tfscan(client: "Client") -> None:
    """Wait for a worker, then check that the scheduler and all workers have this version of tfscan.

    A worker without tfscan would die on its first task, and the scan would wait for ever.
    """
    if not client.nthreads():
        log.info("Waiting for workers.")
        client.wait_for_workers(1)
    versions: Any = client.get_versions(packages=["tfscan"])
    for machine, found in {"the scheduler": versions["scheduler"], **versions["workers"]}.items():
        _require_version(machine, found["packages"].get("tfscan"), __version__)
    threads = client.nthreads().values()
    log.info(f"Workers: {len(threads)}. Threads: {sum(threads)}.")


def _report_lost_worker(event: tuple[float, Any]) -> None:
    """Warn when a worker is lost. Otherwise a scan that has lost all its workers would seem to hang."""
    match event:
        case _, {"action": "remove-worker", "worker": address}:
            log.warning(f"The worker at {address} was lost. The scan goes on with the others, or waits for new ones.")


def _require_version(machine: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"tfscan {found}" if found else "no tfscan"
        raise TfscanError(f"On the cluster, {machine} has {has}. Install {wanted} there, as it is here.")


class _WorkerState:
    """The state that a worker keeps between tasks: its scorer and its last genome. Neither is pickled."""

    def __init__(self, version: str, models: list[Model], device: str, chromatin: dict[Path, OpenChromatin]) -> None:
        _require_version("a worker", __version__, version)  # the worker may have joined after the first check
        self._models, self._device, self._chromatin = models, device, chromatin
        self._lock = Lock()
        self._scorer: Scorer | None = None
        self._genome: Genome | None = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (__version__, self._models, self._device, self._chromatin)

    def describe(self, stamps: dict[Path, tuple[int, int]]) -> tuple[str, list[str], int]:
        for path, stamp in stamps.items():
            _require_same(path, stamp)
        scorer = self._opened_scorer()
        return self._hardware.device, scorer.engine_names, scorer.windows_per_call

    def run(self, search: Search, path: Path, stamp: tuple[int, int], chunks: list[Chunk]) -> Findings:
        with self._lock:
            if self._genome is None or self._genome.path != path:
                _require_same(path, stamp)
                self._genome = Genome(path)  # the previous genome closes once no task reads it
            genome = self._genome
        return search(self._opened_scorer().with_chromatin(self._chromatin.get(path)), genome, chunks)

    def _opened_scorer(self) -> Scorer:
        with self._lock:
            if not self._scorer:
                self._hardware = choose_hardware(self._device, 1, seat)  # Dask provides the threads
                self._scorer = Scorer(self._models, self._hardware)
            return self._scorer


def seat() -> int:
    """Return this worker's GPU index: a number from 0 that no other live worker on its machine has."""
    from distributed import get_client, get_worker

    return int(get_client().run_on_scheduler(_take_seat, get_worker().address))


def _take_seat(address: str, dask_scheduler: Any) -> int:
    workers = dask_scheduler.workers
    taken = {other.extra.get(SEAT) for other in workers.values() if other.host == workers[address].host}
    return int(workers[address].extra.setdefault(SEAT, next(number for number in count() if number not in taken)))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


def _require_same(path: Path, stamp: tuple[int, int]) -> None:
    if not path.is_file() or _stamp(path) != stamp:
        raise TfscanError(
            f"A worker finds {'another' if path.is_file() else 'no'} file at {path}. "
            "Unless it has just changed, put the genomes on a file system that all machines share, under one path."
        )
