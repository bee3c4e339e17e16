"""What a config must give, worked out with NumPy and Python's exact numbers.

It shares nothing with ppipe, but for the last bits of log-spaced edges (bins.py).
"""

from oracle.expressions import Array, DoesNotFit, evaluate
from oracle.fronts import ranks_of
from oracle.stages import run

__all__ = ["Array", "DoesNotFit", "evaluate", "ranks_of", "run"]
