# For /etc/grafana/provisioning/datasources/. Grafana fills in the variable from its environment.
# The index may be a list of tiers, because each dashboard selects the rows of its own.
apiVersion: 1
datasources:
  - name: Occupancy
    uid: occupancy
    type: elasticsearch
    access: proxy
    url: http://elasticsearch:9200
    isDefault: true
    jsonData:
      index: $OCCUPANCY_INDEX
      timeField: timestamp
