"""Loads libppipe, with a libhdf5 that nothing else in the process uses, and declares ppipe.h to ctypes."""

import ctypes
import json
import os
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

# In the order of ppipe_type.
TYPES = [np.dtype(code) for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]]
TEXT, GROUP = len(TYPES), len(TYPES) + 1
MAX_RANK = 32
ERROR_CONFIG, ERROR_INPUT = 2, 3
CONTINUE, STOP_NOW = 0, 2

NoteCallback = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
ProgressCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_int64, c_int64)
Integers = POINTER(c_int64)

# The result's type, then those of the arguments.
PROTOTYPES: dict[str, list[Any]] = {
    "version": [c_char_p],
    "error": [c_char_p],
    "own_hdf5": [None],
    "job_from_file": [c_void_p, c_char_p],
    "job_from_text": [c_void_p, c_char_p],
    "job_free": [None, c_void_p],
    "job_set": [None, c_void_p, c_char_p, c_char_p],
    "job_set_output": [None, c_void_p, c_char_p],
    "job_set_force": [None, c_void_p, c_bool],
    "job_add_array": [c_int, c_void_p, c_char_p, c_int, c_int, Integers, Integers, c_void_p, c_void_p],
    "array_set_mask": [None, c_void_p, Integers, c_void_p],
    "array_set_units": [None, c_void_p, c_char_p, c_char_p],
    "array_name_axis": [c_int, c_void_p, c_int, c_char_p],
    "array_set_coordinate": [c_int, c_void_p, c_int, c_int, c_void_p, c_char_p, c_char_p],
    "job_on_note": [None, c_void_p, NoteCallback, c_void_p],
    "job_on_progress": [None, c_void_p, ProgressCallback, c_void_p],
    "job_stop": [None, c_void_p, c_int],
    "job_check": [c_int, c_void_p, c_void_p],
    "job_run": [c_int, c_void_p, c_void_p],
    "job_output": [c_char_p, c_void_p],
    "result_open": [c_int, c_char_p, c_void_p],
    "result_close": [None, c_void_p],
    "result_list": [c_int, c_void_p, c_char_p, c_void_p],
    "result_describe": [c_int, c_void_p, c_char_p, c_void_p, c_void_p, Integers],
    "result_scale": [c_int, c_void_p, c_char_p, c_int, c_void_p, c_void_p],
    "result_read": [c_int, c_void_p, c_char_p, Integers, Integers, c_int, c_void_p, c_int64],
}


class Error(Exception):
    """A failure, with the message and the exit code that the command would give."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message, exit_code)
        self.exit_code = exit_code

    def __str__(self) -> str:
        return str(self.args[0])


def load() -> ctypes.CDLL:
    folder = Path(__file__).parent / "lib"
    # A libhdf5 that was loaded globally would otherwise get the calls that are meant for the private one.
    mode = os.RTLD_LOCAL | (os.RTLD_DEEPBIND if hasattr(ctypes.CDLL(None), "H5open") else 0)
    for name, original in json.loads((folder / "originals.json").read_text()).items():
        try:
            ctypes.CDLL(str(folder / name), mode)
        except OSError:  # it looks for its own libraries beside itself, where only the original has them
            ctypes.CDLL(original)
            ctypes.CDLL(str(folder / name), mode)
    loaded = ctypes.CDLL(str(folder / "libppipe.so"), mode)
    for name, (result, *arguments) in PROTOTYPES.items():
        function = getattr(loaded, f"ppipe_{name}")
        function.restype, function.argtypes = result, arguments
    loaded.ppipe_own_hdf5()
    return loaded


library = load()


def succeed(status: int) -> None:
    """Raises the failure of the call that this thread has just made."""
    if status:
        raise Error(decode(library.ppipe_error()), status)


def encode(text: str | os.PathLike[str]) -> bytes:
    raw = os.fspath(text).encode(errors="surrogateescape")
    if b"\0" in raw:
        raise Error(f"{text!r} has a null character", ERROR_CONFIG)
    return raw


def decode(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def integers(values: Sequence[int]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(values))(*values)
