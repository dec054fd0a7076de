name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  opensearch:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        targets: ["lint test", "test-own-engines", "test-compatibility", "test-newest-python"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make ${{ matrix.targets }}

  elasticsearch:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        version: ["7.17.28", "8.19.3", "9.1.3"]
    services:
      elasticsearch:
        image: elasticsearch:${{ matrix.version }}
        env:
          discovery.type: single-node
          xpack.security.enabled: "false"
          cluster.routing.allocation.disk.threshold_enabled: "false"
          ES_JAVA_OPTS: -Xms1g -Xmx1g
        ports:
          - 9200/tcp
        options: >-
          --health-cmd "curl --fail --silent http://localhost:9200/_cluster/health"
          --health-interval 10s --health-timeout 5s --health-retries 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test ARGS="-m 'engine and not own_engine and not scheduler and not browser'"
        env:
          OCCUPANCY_TEST_URL: http://127.0.0.1:${{ job.services.elasticsearch.ports['9200'] }}
