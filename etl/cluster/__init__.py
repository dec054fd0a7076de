"""The only code that speaks HTTP to Elasticsearch or OpenSearch."""
