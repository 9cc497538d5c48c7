"""Reads the Kafka records of one kind: offers, products or verdicts."""

import logging
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from offermatch.errors import BadRecordError
from offermatch.records import Identifier, Record
from offermatch.settings.kafka import KeyFormat
from offermatch.wire.mapping import FieldMap
from offermatch.wire.writers import Writers

R = TypeVar("R", bound=Record)

log = logging.getLogger(__name__)
_IDENTIFIER: TypeAdapter[str] = TypeAdapter(Identifier, config=Record.model_config)


class Decoder(Generic[R]):
    def __init__(
        self,
        kind: type[R],
        id_field: str,
        fields: FieldMap,
        key_format: KeyFormat,
        writers: Writers,
        max_bytes: int,
    ) -> None:
        self._kind = kind
        self._id_field = id_field
        self._fields = fields
        self._key_format = key_format
        self._writers = writers
        self._max_bytes = max_bytes
        self._schemas_seen: set[str] = set()

    def decode(self, key: bytes | None, value: bytes | None) -> tuple[str, R | None]:
        """The id and the record, or None for a deletion. An id in the value wins over the key.

        Raises BadRecordError, or OutageError while the registry is away.
        """
        if value is None:
            return self._id_in(key), None
        fields, deleted = self.read(value)
        if self._id_field not in fields and key is not None:
            fields[self._id_field] = self._id_in(key)
        try:
            if deleted:
                return _IDENTIFIER.validate_python(fields.get(self._id_field)), None
            record = self._kind.__pydantic_validator__.validate_python(fields)
        except ValidationError as error:
            raise _invalid(error, self._id_field) from None
        return getattr(record, self._id_field), record

    def read(self, value: bytes) -> tuple[dict[str, Any], bool]:
        """A value's fields under our names, not validated, and whether it says "deleted"."""
        self._check_size(value)
        writer, start = self._writers.of(value)
        datum = writer.read(value, start)
        if writer.kind is self._kind:
            return datum, False
        if writer.kind is not None or not isinstance(datum, dict):
            detail = f"written with {writer.label}, where {self._kind.__name__} is expected"
            raise BadRecordError("wrong_record_type", detail)
        if writer.label not in self._schemas_seen:
            self._schemas_seen.add(writer.label)
            if absent := self._fields.absent_from(writer.schema, writer.named):
                log.warning("%s lacks the paths given for: %s", writer.label, ", ".join(absent))
        return self._fields.apply(datum), self._fields.is_deletion(datum)

    def _id_in(self, key: bytes | None) -> str:
        if not key:
            raise BadRecordError("bad_key", f"no {self._id_field}: the record has no key")
        self._check_size(key)
        try:
            return _IDENTIFIER.validate_python(self._read_key(key))
        except ValueError:
            detail = f"the key is no {self._id_field} in the format {self._key_format}"
            raise BadRecordError("bad_key", f"{detail}; see key_formats") from None

    def _read_key(self, key: bytes) -> Any:
        if self._key_format == "avro" and key.startswith((b"\x00", b"\xc3\x01")):
            writer, start = self._writers.of(key)
            return self._fields.id_in_key(writer.read(key, start))
        if self._key_format == "integer":
            return int.from_bytes(key, signed=True) if len(key) in (4, 8) else None
        # Binary keys are often valid UTF-8 too, and would delete nothing without a word.
        return None if b"\x00" in key else key.decode()

    def _check_size(self, data: bytes) -> None:
        if len(data) > self._max_bytes:
            detail = f"{len(data)} bytes, over max_record_bytes ({self._max_bytes})"
            raise BadRecordError("too_large", detail)


def _invalid(error: ValidationError, id_field: str) -> BadRecordError:
    faults = error.errors(include_input=False, include_url=False, include_context=False)[:3]
    too_long = any(fault["type"].endswith("too_long") for fault in faults)
    # A place may be an attribute's name, of any length.
    places = (".".join(map(str, fault["loc"]))[:80] or id_field for fault in faults)
    detail = "; ".join(f"{at}: {fault['msg']}" for at, fault in zip(places, faults, strict=True))
    return BadRecordError("too_large" if too_long else "invalid_record", detail)
