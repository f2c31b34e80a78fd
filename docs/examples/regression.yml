# Copy this to .github/workflows/ in your clone of ptbench. docs/ci.md explains both jobs.
name: regression

on: [push, pull_request]

permissions:
  contents: read

jobs:
  figures:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Train
        run: ./run_all.sh regression --fresh
      - name: Check accuracy and cost
        run: >-
          .venv/bin/ptbench check results/regression --against results/recorded/regression
          --two-sided --accuracy-tolerance 2

  speed:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: ./run_all.sh setup
      - name: Check speed
        run: .venv/bin/tox -e speed -- -k "not yardstick and not processes and not compact_children"
      # A new kind of runner fails once, and leaves its ratios here for you to commit.
      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: ratios
          path: bench/speed/ratios.csv
