"""Replays the fuzz targets on seeds and seeded changes of them. scripts/fuzz runs them with libFuzzer."""

import subprocess

import pytest
from fuzz.seeds import write_seeds


@pytest.mark.parametrize(("target", "rounds"), [("codecs", 1500), ("config", 1500)])
def test_no_input_breaks_it(build, tmp_path, target, rounds):
    program = build / f"fuzz-{target}"
    if not program.exists():
        pytest.skip("needs a build with -DPPIPE_TESTS=ON")
    seeds = write_seeds(target, tmp_path)
    done = subprocess.run([program, str(rounds), *seeds], capture_output=True, text=True, errors="replace")
    assert (done.returncode, done.stdout) == (0, f"{len(seeds) * (rounds + 1)} inputs\n"), done.stderr
