"""Installs as an admin would, away from the checkout, and runs the main job."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, Results, assert_same_bits

pytestmark = pytest.mark.packaging


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_installed(ppipe, prefix):
    expected = ppipe.only("cpu").run(ROOT / "configs/quickstart.yaml")
    call(
        prefix / "bin/ppipe",
        "run",
        prefix / "share/ppipe/configs/quickstart.yaml",
        "-o",
        "own.h5",
        cwd=ppipe.folder,
    )
    assert_same_bits(Results(ppipe.folder / "own.h5"), expected)
    for name in [
        "ppipe/configs/slurm/requeue.sbatch",
        "doc/ppipe/CHANGELOG.md",
        "doc/ppipe/docs/config.md",
    ]:
        assert (prefix / "share" / name).is_file()
    for topic, name in [
        ("man", "man/man1/ppipe.1"),
        ("completion", "bash-completion/completions/ppipe"),
        ("schema", "ppipe/schema.json"),
    ]:
        assert (prefix / "share" / name).read_text() == call(prefix / "bin/ppipe", "help", topic)


def assert_example_builds(folder, prefix):
    """With CMake and with pkg-config, against a tree that has been moved."""
    example = prefix / "share/ppipe/examples/c"
    (library,) = prefix.glob("lib*/**/libppipe.so")
    call("cmake", "-S", example, "-B", folder / "example", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", folder / "example")
    env = {**os.environ, "PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = call("pkg-config", "--cflags", "--libs", "ppipe", env=env).split()
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-Wl,-rpath,{library.parent}"]
    call("cc", example / "brightest.c", *flags, *strict, "-o", folder / "brightest")
    call("c++", "-fsyntax-only", "-x", "c++", prefix / "include/ppipe.h")
    for program in folder / "example/brightest", folder / "brightest":
        assert call(program).splitlines() == [f"frame {f}: {50 + f} at pixel {100 * f + 7}" for f in range(3)]


def test_the_library_exports_its_header_and_nothing_else(build):
    header = re.sub(r"//.*", "", (ROOT / "pipeline/library/ppipe.h").read_text())
    exported = call("nm", "-D", "--defined-only", "--format=just-symbols", build / "libppipe.so").split()
    assert sorted(exported) == sorted(re.findall(r"\b(ppipe_\w+)\(", header))
    used = call("nm", "-D", "--undefined-only", "--format=just-symbols", build / "libppipe.so")
    found = re.findall(r"^(?:_exit|setenv|setrlimit\w*|sigaction|signal|MPI_\w+)\b", used, re.MULTILINE)
    has_cuda = "GPU: CUDA" in call(build / "ppipe", "--version")
    assert set(found) <= (
        {"setenv"} if has_cuda else set()
    )  # NVIDIA's runtime, which is linked in, refers to that


def test_the_archive(ppipe, build):
    call("cpack", "-G", "TGZ", "--config", build / "CPackConfig.cmake", cwd=ppipe.folder)
    (archive,) = ppipe.folder.glob("*.tar.gz")
    call("tar", "-xf", archive, cwd=ppipe.folder)
    prefix = ppipe.folder / archive.name.removesuffix(".tar.gz")
    assert_installed(ppipe, prefix)
    assert_example_builds(ppipe.folder, prefix)


def test_the_debian_package(ppipe, build, unavailable):
    if not shutil.which("dpkg-shlibdeps"):
        unavailable("this system does not make Debian packages")
    call("cpack", "-G", "DEB", "--config", build / "CPackConfig.cmake", cwd=ppipe.folder)
    (package,) = ppipe.folder.glob("*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    assert "libhdf5" in depends and "libyaml" in depends and "cuda" not in depends
    call("dpkg-deb", "--extract", package, ppipe.folder / "root")
    assert_installed(ppipe, ppipe.folder / "root/usr")


def test_a_build_from_a_git_url(ppipe):
    """Of what is committed, without CUDA, MPI or the optimiser."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source, build, prefix = (ppipe.folder / name for name in ["source", "build", "prefix"])
    call("git", "clone", "--depth=1", ROOT.as_uri(), source)
    call(
        "cmake",
        "-S",
        source,
        "-B",
        build,
        "-DPPIPE_CUDA=OFF",
        "-DPPIPE_MPI=OFF",
        "-DCMAKE_C_FLAGS_RELEASE=-O0",
    )
    call("cmake", "--build", build, "-j", len(os.sched_getaffinity(0)))
    call("cmake", "--install", build, "--prefix", prefix)
    shutil.rmtree(source)
    shutil.rmtree(build)
    assert_installed(ppipe, prefix)
    done = subprocess.run(
        [prefix / "bin/ppipe", "run", "job.yaml"],
        env={**os.environ, "PMI_SIZE": "2"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "built without MPI" in done.stderr
