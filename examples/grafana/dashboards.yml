# For /etc/grafana/provisioning/dashboards/. Grafana loads every *.json in the folder, and notices new ones.
apiVersion: 1
providers:
  - name: Occupancy
    type: file
    updateIntervalSeconds: 30
    options:
      path: /var/lib/occupancy-dashboards
