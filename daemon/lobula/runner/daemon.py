"""The whole daemon: it starts the threads, publishes health and decides when to end."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from lobula.health import Health
from lobula.outputs import JsonLinesSink, Publisher, Sink, SocketSink
from lobula.runner.crew import Crew
from lobula.runner.ingest import Ingest
from lobula.runner.monitor import TICK_S, Monitor
from lobula.settings import Config
from lobula.sources.base import Source
from lobula.stages import StageSpec
from lobula.typed import plain
from lobula_models.errors import InputError, RunError

_POLL_S = 0.005


class Daemon:
    def __init__(self, config: Config, source: Source, specs: Sequence[StageSpec]) -> None:
        lockstep = not (source.sets_pace or config.source.realtime)
        self._lines: JsonLinesSink | None = None
        self._sinks: list[Sink] = []
        self._publisher = Publisher(self._sinks, config.output.name or source.name, source.live)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self._publisher.close)
            if config.output.endpoint:
                self._sinks.append(SocketSink(config.output.endpoint))
            # Last, since it replaces a file.
            if config.output.jsonl:
                _refuse_overwriting_source(config.output.jsonl, config.source.address or "")
                self._lines = JsonLinesSink(config.output.jsonl, lossless=lockstep)
                self._sinks.append(self._lines)
            on_error.pop_all()
        self._crew = Crew(specs, config, self._publisher, lockstep)
        self._ingest = Ingest(source, self._crew, config, lambda: bool(self._lines and self._lines.backed_up))
        self._monitor = Monitor(self._ingest, self._crew, config.run, self._sink_problems)
        self._stopping = False

    def stop(self) -> None:
        """Make `run` return soon. Takes no lock, so a signal handler may call it."""
        self._stopping = True

    def run(self) -> Health:
        """Until the source ends or `stop` is called. Gives the last health, with the run's totals."""
        self._report()
        self._ingest.start()
        try:
            self._supervise()
        finally:
            self._ingest.stop.set()
            self._crew.stop()
            last = self._report()
            self._publisher.close()
        if self._ingest.failure:
            raise self._ingest.failure
        self._check_lines(closed=True)
        return last

    def _supervise(self) -> None:
        tick_s = time.monotonic() + TICK_S
        while not self._stopping and not self._finished():
            if self._ingest.ended.wait(max(0, tick_s - time.monotonic())):
                time.sleep(_POLL_S)
            if time.monotonic() >= tick_s:
                tick_s = time.monotonic() + TICK_S
                for name, stage in self._report().stages.items():
                    if stage.state == "hung":
                        raise RunError(
                            f"the {name} stage has hung; exiting so that a supervisor can restart it"
                        )
                self._check_lines(closed=False)

    def _finished(self) -> bool:
        written = self._lines is None or self._lines.drained or not self._crew.lockstep
        return self._ingest.ended.is_set() and self._crew.idle and written

    def _report(self) -> Health:
        health = self._monitor.assess()
        self._publisher.publish("health", plain(health))
        return health

    def _sink_problems(self) -> list[str]:
        return [problem for sink in self._sinks if (problem := sink.problem)]

    def _check_lines(self, closed: bool) -> None:
        """Subscribers to a paced run may be flying on it, so for them it goes on without its log."""
        error = self._lines.error if self._lines else None
        if error is None or (len(self._sinks) > 1 and not self._crew.lockstep and not closed):
            return
        if isinstance(error, BrokenPipeError):
            raise error
        raise RunError(f"cannot write the JSON lines: {error.strerror}; make room or choose another file")


def _refuse_overwriting_source(jsonl: str, address: str) -> None:
    source = Path(address.removeprefix("raw:").removeprefix("sim:"))
    if jsonl != "-" and source.is_file() and Path(jsonl).exists() and source.samefile(jsonl):
        raise InputError(f"{jsonl} is the source; give --jsonl another file")
