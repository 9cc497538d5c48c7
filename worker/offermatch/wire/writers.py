"""Finds the schema that a record was written with, and reads the record by it."""

import json
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from fastavro import parse_schema, schemaless_reader

from offermatch.errors import BadRecordError, SettingsError
from offermatch.records import Record
from offermatch.wire import schemas
from offermatch.wire.bounds import check_bounds
from offermatch.wire.registry import Registry

CONFLUENT_MARKER = b"\x00"


class Writer:
    """A writer's schema. `kind` is set if it is one of ours."""

    def __init__(self, label: str, text: str, references: Sequence[str] = ()) -> None:
        self.label = label
        self.named: dict[str, Any] = {}
        try:
            for reference in references:
                parse_schema(json.loads(reference), self.named)
            schema = json.loads(text)
            # Only a record keeps the named types that it refers to, and a schema may be a union.
            holder = [{"name": "value", "type": schema}]
            parsed: Any = parse_schema(
                {"type": "record", "name": "_Holder", "fields": holder}, self.named
            )
            own = (
                None if references else schemas.released().get(schemas.single_object_header(schema))
            )
        except Exception as error:
            raise BadRecordError("bad_schema", f"{label} is not valid Avro: {error}") from None
        self._holder = parsed
        self.schema: Any = parsed["fields"][0]["type"]
        self.kind: type[Record] | None = own.kind if own else None

    def read(self, data: bytes, start: int) -> Any:
        """The datum from `start` to the end of `data`. Raises BadRecordError."""
        stream = BytesIO(data)
        stream.seek(start)
        try:
            if self.kind is None:
                check_bounds(data, start, self.schema, self.named)
            held: Any = schemaless_reader(stream, self._holder)
        except BadRecordError:
            raise
        except Exception as error:  # Bad bytes raise many unrelated types.
            detail = f"the bytes do not follow {self.label} ({type(error).__name__})"
            raise BadRecordError("bad_avro", detail) from None
        if extra := len(data) - stream.tell():
            raise BadRecordError("trailing_bytes", f"{extra} bytes follow the record")
        return held["value"]


class Writers:
    """The writers' schemas, by the header that names them."""

    def __init__(self, registry: Registry | None, folder: Path | None) -> None:
        self._registry = registry
        self._by_id: LRUCache[bytes, Writer] = LRUCache(1_000)
        self._by_fingerprint = _in_folder(folder) if folder else {}
        for header, own in schemas.released().items():
            self._by_fingerprint[header] = Writer(f"our {own.kind.__name__} schema", own.text)

    def of(self, data: bytes) -> tuple[Writer, int]:
        """The schema of a framed record, and where its datum starts.

        Raises BadRecordError, or OutageError if the registry cannot tell.
        """
        if writer := self._by_fingerprint.get(data[:10]):
            return writer, 10
        if data.startswith(CONFLUENT_MARKER) and len(data) >= 5:
            try:
                return self._by_id[data[1:5]], 5
            except KeyError:
                writer = self._by_id[data[1:5]] = self._fetch(
                    int.from_bytes(data[1:5], signed=True)
                )
                return writer, 5
        if data.startswith(schemas.SINGLE_OBJECT_MARKER) and len(data) >= 10:
            detail = f"no schema has the fingerprint {data[2:10].hex()}; add it to schema_folder"
            raise BadRecordError("unknown_schema", detail)
        raise BadRecordError("not_avro", "neither Confluent framing nor single-object encoding")

    def _fetch(self, schema_id: int) -> Writer:
        if self._registry is None:
            detail = f"the record names schema id {schema_id}, but registry_url is not set"
            raise BadRecordError("unknown_schema", detail)
        return Writer(f"schema id {schema_id}", *self._registry.fetch(schema_id))


def _in_folder(folder: Path) -> dict[bytes, Writer]:
    writers = {}
    for path in sorted(folder.glob("*.avsc")):
        text = path.read_text("utf-8")
        try:
            writer = Writer(path.name, text)
        except BadRecordError as error:
            raise SettingsError(f"schema_folder: {error}") from None
        writers[schemas.single_object_header(json.loads(text))] = writer
    if not writers:
        raise SettingsError(f"schema_folder: there is no .avsc file in {folder}")
    return writers
