#!/usr/bin/env bash
# ./run_all.sh [SUITE] [options]   set up .venv if needed, train, write the CSV files and render the report
# ./run_all.sh test [options]      set up and run the tests
# ./run_all.sh setup               only set up
#
# With PYTHON set, that interpreter is used as it is and nothing is installed.
set -euo pipefail
unset CDPATH
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

fail() {
  echo "error: $1" >&2
  exit 1
}

find_python() {
  for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  fail "ptbench needs Python 3.11 or newer on the PATH"
}

# The stamp is written last and says what was installed, and where, since a moved .venv is broken.
stamp() {
  echo "$root"
  cat "$root/pyproject.toml"
}

install() {
  local base
  base=$(find_python)
  echo "Setting up $venv. The first time takes a few minutes and several GB, most of it torch." >&2
  # pip takes half-unpacked packages for whole ones, so an install that never finished starts again.
  if [ -e "$venv/ptbench-unfinished" ]; then
    rm -rf "$venv"
  fi
  if [ ! -d "$venv" ]; then
    mkdir "$venv"
    touch "$venv/ptbench-unfinished"
  fi
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    "$base" -m venv "$venv" >&2 || fail "cannot make $venv; on Debian and Ubuntu, install python3-venv"
  fi
  if ! (cd "$root" && "$venv/bin/python" -m pip install --editable ".[dev]") >"$venv/install.log" 2>&1; then
    tail -n 20 "$venv/install.log" >&2
    fail "the install did not finish (see $venv/install.log); run this again to repair it"
  fi
  stamp >"$venv/ptbench-installed"
  rm -f "$venv/ptbench-unfinished"
}

python=${PYTHON:-$venv/bin/python}
if [ -z "${PYTHON:-}" ] && ! { [ -x "$python" ] && stamp | cmp -s - "$venv/ptbench-installed"; }; then
  install
fi
export PYTHONPATH=$root/bench:$root/baselines${PYTHONPATH:+:$PYTHONPATH}

case ${1:-} in
  setup) ;;
  test)
    shift
    python=$("$python" -c 'import sys; print(sys.executable)')
    cd "$root"
    exec "$python" -m pytest "$@"
    ;;
  *)
    # Paths that the caller gives are relative to the caller's directory; the defaults are in the checkout.
    export PTBENCH_DATA=${PTBENCH_DATA:-$root/data}
    export PTBENCH_RESULTS=${PTBENCH_RESULTS:-$root/results}
    export PTBENCH_REPORTS=${PTBENCH_REPORTS:-$root/reports}
    exec "$python" -P -m ptbench run "$@"
    ;;
esac
