"""What a call of the Python package costs: the first and later ones on a small array, on each device; and how
soon Ctrl-C is answered. usage: calls.py DEVICE...   (with the package on the path)
"""

import os
import signal
import statistics
import sys
import threading
import time

import numpy as np
import ppipe

CONFIG = {"stages": {"peak": {"op": "max", "input": "x"}}}


def call_ms(device: str) -> float:
    x = np.arange(1000.0)
    start = time.perf_counter()
    assert ppipe.run(CONFIG, {"x": x}, device=device)["peak"]["value"] == 999
    return 1e3 * (time.perf_counter() - start)


def cancel_ms(device: str) -> float:
    sent = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(0.5, interrupt).start()
    try:
        ppipe.run(CONFIG, {"x": np.broadcast_to(np.arange(2.0**20), (2**30, 2**20))}, device=device)
    except KeyboardInterrupt:
        return 1e3 * (time.perf_counter() - sent[0])
    raise AssertionError("the job was to be endless")


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for device in sys.argv[1:]:
        first, second, *later = (call_ms(device) for _ in range(102))
        print(
            f"{device}: first call {first:.1f} ms, second {second:.1f} ms, median of 100 more "
            f"{statistics.median(later):.1f} ms; Ctrl-C {cancel_ms(device):.0f} ms"
        )


if __name__ == "__main__":
    main()
