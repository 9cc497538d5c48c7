"""Our own Avro schemas, read from `schemas/`."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fastavro.schema import fingerprint, to_parsing_canonical_form

from offermatch.records import Feedback, MatchDecision, Offer, Product, Record

FOLDER = Path(__file__).parent / "contract" / "schemas"
FILES: dict[type[Record], str] = {
    Offer: "offer",
    Product: "product",
    Feedback: "feedback",
    MatchDecision: "match_decision",
}
SINGLE_OBJECT_MARKER = b"\xc3\x01"


@dataclass(frozen=True)
class OwnSchema:
    kind: type[Record]
    text: str
    json: Any
    # What a record in single-object encoding starts with.
    header: bytes


def single_object_header(schema: Any) -> bytes:
    digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    return SINGLE_OBJECT_MARKER + bytes.fromhex(digest)


@cache
def current(kind: type[Record]) -> OwnSchema:
    """The schema that records of this kind are written with."""
    return _load(kind, FOLDER / f"{FILES[kind]}.avsc")


@cache
def released() -> dict[bytes, OwnSchema]:
    """Every version of every schema, by its single-object header."""
    schemas = [
        _load(kind, path)
        for kind, name in FILES.items()
        for path in FOLDER.glob(f"released/{name}.v*.avsc")
    ]
    return {schema.header: schema for schema in (*schemas, *map(current, FILES))}


def _load(kind: type[Record], path: Path) -> OwnSchema:
    text = path.read_text("utf-8")
    schema = json.loads(text)
    return OwnSchema(kind, text, schema, single_object_header(schema))
