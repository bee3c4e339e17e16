"""Runs ppipe as a user would. Every job runs on every chosen back end, and their bits must agree."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import oracle
import yaml

ROOT = Path(__file__).resolve().parent.parent
TYPES = [np.dtype(code) for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]]
COUNTS = ["n_elements", "n_missing", "n_used"]


# Keeps Open MPI on this machine, and lets it start more ranks than there are cores.
MPI_ENVIRONMENT = {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_orte_execute_quiet": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@dataclass
class Backend:
    name: str
    command: list

    @property
    def device(self):
        return "cpu" if self.name == "cpu" else "gpu"


def datasets_of(group):
    return {
        key: value[()]
        for key, value in group.items()
        if isinstance(value, h5py.Dataset) and not value.is_scale
    }


class Results(dict):
    """results[stage][dataset or count], with the rest of the file beside it."""

    def __init__(self, path):
        with h5py.File(path) as file:
            for name, group in file["results"].items():
                self[name] = datasets_of(group)
                self[name].update({key: group.attrs[key] for key in COUNTS})
            self.timings = datasets_of(file["timings"])
            self.rank_timings = datasets_of(file["timings"].get("ranks", {}))
            self.stage_seconds = datasets_of(file["timings/stages"])
            self.provenance = {
                key: value.asstr()[()] if value.dtype.kind == "O" else value[()]
                for key, value in file["provenance"].items()
                if key != "inputs"
            }


def assert_same_bits(got, want, context=""):
    assert list(got) == list(want), context
    for stage in want:
        assert sorted(got[stage]) == sorted(want[stage]), f"{stage} {context}"
        for key, expected in want[stage].items():
            actual, expected = np.asarray(got[stage][key]), np.asarray(expected)
            label = f"{stage}.{key} {context}"
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
            if actual.tobytes() != expected.tobytes():
                np.testing.assert_array_equal(actual, expected, err_msg=label)
                raise AssertionError(f"{label}: equal values with other bits: {actual!r} {expected!r}")


class Ppipe:
    def __init__(self, backends, folder):
        self.backends = backends
        self.folder = folder

    def only(self, *names):
        return Ppipe([backend for backend in self.backends if backend.name in names], self.folder)

    def on_ranks(self, count):
        launcher = ["mpirun", "-n", str(count)] if count > 1 else []
        return Ppipe([Backend(each.name, [*launcher, *each.command]) for each in self.backends], self.folder)

    def start(self, *words, backend=None, env=None, **options):
        """Begins to run job.yaml."""
        backend = backend or self.backends[0]
        return subprocess.Popen(
            [
                *backend.command,
                "run",
                "job.yaml",
                "-o",
                "out.h5",
                "--device",
                backend.device,
                *map(str, words),
            ],
            cwd=self.folder,
            env={**os.environ, **MPI_ENVIRONMENT, **(env or {})},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def call(self, *words, backend=None, env=None, **options):
        return subprocess.run(
            [*(backend or self.backends[0]).command, *map(str, words)],
            **{"cwd": self.folder, **options},
            env={**os.environ, **MPI_ENVIRONMENT, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
        )

    def write_data(self, arrays, name="data.h5", **options):
        """Returns an `inputs` mapping for the arrays."""
        with h5py.File(self.folder / name, "w") as file:
            for key, array in arrays.items():
                file.create_dataset(key, data=array, **options)
        return {key: {"file": name, "dataset": key} for key in arrays}

    def write_config(self, config):
        if isinstance(config, Path):
            return config
        text = yaml.safe_dump(config, sort_keys=False) if isinstance(config, dict) else config
        (self.folder / "job.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return "job.yaml"

    def run(self, config, *words, **options):
        path, all_results = self.write_config(config), []
        for backend in self.backends:
            done = self.call(
                "run", path, "-o", "out.h5", "--device", backend.device, *words, backend=backend, **options
            )
            assert done.returncode == 0, f"{backend.name}: {done.stderr}{done.stdout}"
            all_results.append(Results(self.folder / "out.h5"))
            assert all_results[-1].provenance["device"].startswith(backend.name.replace("-", " "))
            assert_same_bits(all_results[-1], all_results[0], f"on {backend.name}, with {words}")
        return all_results[-1]

    def fail(self, config, code, *words, **options):
        """Returns the one line of the message, having checked that nothing was left behind."""
        path = self.write_config(config)
        before = sorted(self.folder.rglob("*"))
        for backend in self.backends[:1] if code == 2 else self.backends:
            done = self.call(
                "run", path, "-o", "out.h5", "--device", backend.device, *words, backend=backend, **options
            )
            assert done.returncode == code, f"{backend.name}: {done.stderr}{done.stdout}"
            assert done.stderr.startswith("ppipe: ") and done.stderr.count("\n") == 1, done.stderr
            assert sorted(self.folder.rglob("*")) == before
        return done.stderr

    def stage(self, x, *words, **stage):
        """The results of one stage over the array x."""
        return self.run(
            {"inputs": self.write_data({"x": x}), "stages": {"s": {"input": "x", **stage}}}, *words
        )["s"]

    def verify(self, arrays, stages, *words, markers=None, **storage):
        """Runs the stages, and compares every bit with the oracle. `markers` maps inputs to `missing`."""
        inputs = self.write_data(arrays, **storage)
        for name, marker in (markers or {}).items():
            inputs[name]["missing"] = marker
        results = self.run({"inputs": inputs, "stages": stages}, *words)
        known = {name: oracle.Array.of(array, (markers or {}).get(name)) for name, array in arrays.items()}
        assert_same_bits(results, oracle.run(known, stages), f"with {words}")
        return results


def special_values(dtype):
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return np.array(
            [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, info.max, info.min, info.smallest_subnormal, 0.1],
            dtype,
        )
    info = np.iinfo(dtype)
    return np.array([info.min, info.min + 1, info.max, info.max - 1, 0, 1], dtype)


def random_array(rng, dtype, shape, specials=0.02, spread=100):
    """Small values, so that there are ties, with the type's special values strewn in."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        array = np.asarray(rng.normal(0, spread / 3, shape).round(int(rng.integers(0, 6)))).astype(dtype)
    else:
        array = np.asarray(rng.integers(-spread if dtype.kind == "i" else 0, spread + 1, shape)).astype(dtype)
    return np.where(rng.random(shape) < specials, rng.choice(special_values(dtype), shape), array).astype(
        dtype
    )
