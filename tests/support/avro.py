"""The wire format as an outsider would implement it: fastavro and `schemas/`, none of our code."""

import json
from functools import cache
from io import BytesIO
from pathlib import Path

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

SCHEMAS = Path(__file__).parents[2] / "schemas"


def load(name):
    return json.loads((SCHEMAS / f"{name}.avsc").read_text("utf-8"))


def example(name):
    """The JSON text of a schema's example."""
    return (SCHEMAS / "examples" / f"{name}.json").read_text("utf-8")


def header(schema):
    """What a record of this schema starts with in single-object encoding."""
    return b"\xc3\x01" + bytes.fromhex(
        fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    )


def body(schema, datum):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, datum)
    return stream.getvalue()


def write(name, datum):
    prefix, schema = _own(name)
    return prefix + body(schema, datum)


def read(name, value):
    """The datum, or None if the value was not written with this schema."""
    prefix, schema = _own(name)
    if not value.startswith(prefix):
        return None
    return fastavro.schemaless_reader(BytesIO(value[len(prefix) :]), schema)


@cache
def _own(name):
    return header(load(name)), fastavro.parse_schema(load(name))
