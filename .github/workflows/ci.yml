name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # With Docker present and no broker address given, the tests start Kafka through testcontainers.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: "17" }
      - uses: astral-sh/setup-uv@v6
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: tools
          create-args: docker-compose actionlint
      - name: Put the checking tools on the path
        run: |
          echo "$MAMBA_ROOT_PREFIX/envs/tools/bin" >> "$GITHUB_PATH"
          sudo apt-get update -qq
          sudo apt-get install -qq promtool
      - run: make test

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - name: Start the whole stack
        run: docker compose up --build --wait --wait-timeout 600
      - name: Check the worker, its metrics and the dashboard
        run: |
          docker compose exec -T worker offermatch doctor
          test "$(docker compose exec -T worker id -u)" != 0
          retry=(--fail --silent --retry 20 --retry-delay 3 --retry-all-errors)
          curl "${retry[@]}" http://127.0.0.1:9464/metrics | grep offermatch_model_info
          curl "${retry[@]}" http://127.0.0.1:9090/api/v1/rules | grep -o OffermatchDown
          curl "${retry[@]}" --output /dev/null http://127.0.0.1:3000/api/dashboards/uid/offermatch
      - if: failure()
        run: docker compose logs
      - run: docker compose down --volumes
      - name: Run the testcontainers example
        run: |
          pip install --constraint constraints.txt "confluent-kafka[avro]" pytest pytest-timeout testcontainers
          pytest examples/test_stack.py

  gpu-image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker build --target gpu --tag offermatch:gpu .
      - run: docker run --rm offermatch:gpu demo --device cpu
