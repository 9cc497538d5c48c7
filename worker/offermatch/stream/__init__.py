"""The Kafka side of the worker."""
