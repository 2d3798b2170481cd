name: CI

on:
  push:
    branches: [main]
  pull_request:
  # New releases of the dependencies can break the newest set at any time.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.check }}, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { check: pinned, python: "3.11" }
          - { check: oldest, python: "3.11" }
          # The last Python that onnxruntime and Numba's CUDA target have wheels for.
          - { check: newest, python: "3.14" }
          - { check: newest, python: "3.15" }
          - { check: install, python: "3.12" }
          - { check: install, python: "3.13" }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run "$CHECK"
        env:
          CHECK: ${{ matrix.check }}
