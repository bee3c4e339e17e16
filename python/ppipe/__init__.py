"""Runs ppipe's jobs in this process, on files and on arrays in memory.

>>> result = ppipe.run({"stages": {"peak": {"op": "max", "input": "x"}}}, arrays={"x": [3, 9, 4]})
>>> result["peak"]["value"]
np.int64(9)
"""

from ._file import Dataset
from ._jobs import Note, check, run
from ._library import Error, library
from ._result import Result, Stage, open

__version__: str = library.ppipe_version().decode()
__all__ = ["Dataset", "Error", "Note", "Result", "Stage", "check", "open", "run"]

for _public in Error, Note:  # as tracebacks show them
    _public.__module__ = __name__
