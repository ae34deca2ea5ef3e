name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v5
      # The checkout belongs to another user than the container's root.
      - run: git config --global --add safe.directory "*"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
