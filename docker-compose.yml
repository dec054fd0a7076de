# Elasticsearch and Grafana on loopback, and the job every 20 minutes.
# Point your feeder at http://127.0.0.1:9200, and your browser at http://127.0.0.1:3000.
services:
  elasticsearch:
    image: elasticsearch:9.1.3
    environment:
      discovery.type: single-node
      # Acceptable only because the port is published on loopback alone.
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - data:/usr/share/elasticsearch/data
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      timeout: 10s
      retries: 12
      start_period: 60s
    restart: unless-stopped

  summarize:
    build: .
    depends_on:
      elasticsearch:
        condition: service_healthy
    configs: [site.toml]
    init: true
    entrypoint: [sh, -c]
    # A run that fails is logged, and the next comes on the next multiple of 20 minutes.
    command:
      - |
        while :; do
          occupancy run --config /site.toml --deadline 18m
          sleep $$((1200 - $$(date +%s) % 1200))
        done
    restart: unless-stopped

  # The dashboard is made from the index's own keys and metrics, so it appears after the first rows do.
  dashboard:
    build: .
    depends_on:
      elasticsearch:
        condition: service_healthy
    configs: [site.toml]
    init: true
    # A new volume takes its rights from the folder that it is first mounted on, and anyone may write here.
    volumes:
      - dashboards:/var/tmp
    working_dir: /var/tmp
    entrypoint: [sh, -c]
    command:
      - |
        while :; do
          occupancy dashboard --config /site.toml >draft && mv draft occupancy.json
          sleep 300
        done
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    depends_on:
      - dashboard
    environment:
      OCCUPANCY_INDEX: ${OCCUPANCY_INDEX:-glidein_resources}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana:/var/lib/grafana
      - dashboards:/var/lib/occupancy-dashboards:ro
      - ./examples/grafana/datasources.yml:/etc/grafana/provisioning/datasources/occupancy.yml:ro
      - ./examples/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/occupancy.yml:ro
    restart: unless-stopped

configs:
  # docs/site.md describes this file.
  site.toml:
    content: |
      address = "http://elasticsearch:9200"

      [summaries.pool]
      profile = "${OCCUPANCY_PROFILE:-glidein}"
      output_index = "${OCCUPANCY_INDEX:-glidein_resources}"
      after = "30d"
      max_silence = "2h"

volumes:
  data:
  dashboards:
  grafana:
