"""Checks and runs jobs."""

import ctypes
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from . import _yaml
from ._arrays import add_inputs
from ._file import File
from ._library import CONTINUE, STOP_NOW, NoteCallback, ProgressCallback, decode, encode, library, succeed
from ._progress import ProgressBar
from ._result import Result

Config = str | os.PathLike[str] | Mapping[str, Any]
Progress = Callable[[int, int], object]
T = TypeVar("T")

TICK_SECONDS = 0.05
PATIENCE_SECONDS = 0.7  # after which a job that is told to stop is left to end by itself


class Note(UserWarning):
    """Something doubtful that does not stop the job."""


class Job:
    def __init__(
        self,
        config: Config,
        arrays: Mapping[str, Any] | None,
        output: str | os.PathLike[str] | None,
        force: bool,
        settings: Mapping[str, Any] | None,
        run_keys: Mapping[str, Any],
    ) -> None:
        if arrays is not None and not hasattr(arrays, "items"):
            raise TypeError(
                f'arrays must map names to arrays, as {{"x": x}} does, and is a {type(arrays).__name__}'
            )
        if isinstance(config, Mapping):
            config = _yaml.document(dict(config.items()))
        is_text = isinstance(config, str) and "\n" in config
        self.handle = (library.ppipe_job_from_text if is_text else library.ppipe_job_from_file)(
            encode(config)
        )
        weakref.finalize(self, library.ppipe_job_free, self.handle).atexit = False
        changes = {**(settings or {}), **{f"run.{key}": value for key, value in run_keys.items()}}
        for path, value in changes.items():
            if value is not None:
                library.ppipe_job_set(self.handle, encode(path), encode(_yaml.flow(value)))
        if output is not None:
            library.ppipe_job_set_output(self.handle, encode(output))
        library.ppipe_job_set_force(self.handle, force)
        self.arrays = add_inputs(self.handle, arrays or {})

        # The callbacks do not refer to the job, so its arrays are let go as soon as it is.
        notes: list[str] = []
        counts = [(0, 0)]

        def keep_counts(_: int, done_bytes: int, total_bytes: int) -> int:
            counts[0] = done_bytes, total_bytes
            return CONTINUE

        self.notes, self.counts = notes, counts
        self.on_note = NoteCallback(lambda _, text: notes.append(decode(text)))
        self.on_progress = ProgressCallback(keep_counts)
        library.ppipe_job_on_note(self.handle, self.on_note, None)
        library.ppipe_job_on_progress(self.handle, self.on_progress, None)

    def check(self) -> str:
        plan = ctypes.c_char_p()
        succeed(library.ppipe_job_check(self.handle, ctypes.byref(plan)))
        return decode(plan.value or b"")

    def run(self) -> Result:
        handle = ctypes.c_void_p()
        succeed(library.ppipe_job_run(self.handle, ctypes.byref(handle)))
        output = library.ppipe_job_output(self.handle)
        return Result(File(handle), Path(decode(output)).resolve() if output else None)

    def watch(self, work: Callable[[], T], progress: Progress | bool) -> T:
        """The work gets a thread, since an exception cannot pass through a callback. So KeyboardInterrupt,
        and whatever a warning or `progress` raises, arise here, and stop the job."""
        values: list[T] = []
        failures: list[Exception] = []
        ended, bar = threading.Event(), ProgressBar()
        show = bar if progress is True else progress

        def work_apart() -> None:
            try:
                values.append(work())
            except Exception as failure:
                failures.append(failure)
            ended.set()

        thread = threading.Thread(target=work_apart, name="ppipe", daemon=False)
        try:
            thread.start()
            has_ended = False
            while not has_ended:
                has_ended = ended.wait(TICK_SECONDS)
                while self.notes:
                    bar.clear()
                    warnings.warn(self.notes.pop(0), Note, stacklevel=3)
                if show and self.counts[0][1]:
                    show(*self.counts[0])
        except BaseException:
            library.ppipe_job_stop(self.handle, STOP_NOW)
            if thread.is_alive():
                thread.join(PATIENCE_SECONDS)
            failures.clear()
            raise
        finally:
            bar.clear()
        thread.join()
        if failures:
            raise failures.pop().with_traceback(None)
        return values.pop()


def run(
    config: Config,
    arrays: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    settings: Mapping[str, Any] | None = None,
    progress: Progress | bool = True,
    **run_keys: Any,
) -> Result:
    """Runs a job, as `ppipe run` does. A failure raises Error, and each note is a warning.

    config: a dict, the path of a config, or YAML of more than one line.
    arrays: further inputs, by name. They are read in place, so leave them unchanged meanwhile.
    output: the result file. With none here or in the config, no file is left behind.
    force: as --force.
    settings: as --set, such as {"stages.spectrum.bins": 4}.
    progress: whether a long job shows a bar; or a function of the bytes done and their total.
    run_keys: the keys of `run:`, such as device="cpu", threads=4 or memory="2G".
    """
    job = Job(config, arrays, output, force, settings, run_keys)
    return job.watch(job.run, progress)


def check(
    config: Config,
    arrays: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    settings: Mapping[str, Any] | None = None,
    **run_keys: Any,
) -> str:
    """Checks a job and gives its plan, as `ppipe check` does. The arguments are those of `run`."""
    job = Job(config, arrays, output, force, settings, run_keys)
    return job.watch(job.check, False)
