"""This package is the only code that speaks to Elasticsearch or OpenSearch, through the official client."""
