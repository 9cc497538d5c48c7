"""Avro codec, schema registry and topic definitions."""
