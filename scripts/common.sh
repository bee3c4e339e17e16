# shellcheck shell=bash
# What the test scripts share. They source it from the repository's root.

# build FOLDER [CMAKE OPTION]...
build() {
  echo "== building $1"
  cmake -S . -B "$1" -DPPIPE_TESTS=ON -DPPIPE_WERROR=ON "${@:2}" >/dev/null
  cmake --build "$1" -j "$(nproc)" >/dev/null
}

# suite FOLDER BACKENDS [PYTEST OPTION]...
suite() {
  echo "== testing $1 on $2"
  python3 -m pytest -q -n "$(nproc)" --build="$1" --backends="$2" "${@:3}"
}

# Puts the Python packages for the tests in .venv, and that on the PATH.
use_venv() {
  if ! cmp -s tests/requirements.txt .venv/requirements.txt; then
    python3 -m venv .venv
    .venv/bin/pip install -q --disable-pip-version-check -r tests/requirements.txt
    cp tests/requirements.txt .venv/
  fi
  PATH=$PWD/.venv/bin:$PATH
}
