# Elasticsearch on loopback, and the job every 20 minutes. Point your feeder at http://127.0.0.1:9200.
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
    environment:
      OCCUPANCY_ADDRESS: http://elasticsearch:9200
      OCCUPANCY_PROFILE: ${OCCUPANCY_PROFILE:-glidein}
    init: true
    entrypoint: [sh, -c]
    # A run that fails is logged, and the next comes on the next multiple of 20 minutes.
    command:
      - |
        while :; do
          occupancy summarize --catch-up --deadline 18m
          sleep $$((1200 - $$(date +%s) % 1200))
        done
    restart: unless-stopped

volumes:
  data:
