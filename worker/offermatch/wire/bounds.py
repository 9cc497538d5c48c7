"""Checks the sizes that a record claims before fastavro, which trusts them, reads it.

Under a foreign schema a few bytes can claim endless empty items, nest until the stack overflows,
or hold a decimal that takes minutes to convert. Our own schemas allow none of these.
"""

from collections.abc import Mapping
from typing import Any

from offermatch.errors import BadRecordError

MAX_VALUES = 200_000
MAX_DEPTH = 100
MAX_DECIMAL_BYTES = 64

_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


def check_bounds(data: bytes, start: int, schema: Any, named: Mapping[str, Any]) -> None:
    """Raise BadRecordError past a limit, and IndexError or ValueError for what is not Avro."""
    _Walk(data, start, named).skip(schema, 0)


class _Walk:
    __slots__ = ("at", "data", "named", "values_left")

    def __init__(self, data: bytes, start: int, named: Mapping[str, Any]) -> None:
        self.data = data
        self.at = start
        self.named = named
        self.values_left = MAX_VALUES

    def skip(self, schema: Any, depth: int) -> None:
        self.values_left -= 1
        if self.values_left < 0:
            raise BadRecordError("too_large", f"the record holds over {MAX_VALUES} values")
        if depth > MAX_DEPTH:
            raise BadRecordError("too_large", f"the record nests over {MAX_DEPTH} deep")
        if type(schema) is list:
            schema = schema[self.size()]
        if type(schema) is str:
            schema = self.named.get(schema, schema)
        kind = schema if type(schema) is str else schema["type"]

        if kind in _WIDTHS:
            self.at += _WIDTHS[kind]
        elif kind in ("string", "bytes", "fixed"):
            size = schema["size"] if kind == "fixed" else self.size()
            if size > MAX_DECIMAL_BYTES and schema is not kind and "precision" in schema:
                raise BadRecordError("too_large", f"a decimal has over {MAX_DECIMAL_BYTES} bytes")
            self.at += size
        elif kind in ("record", "error"):
            for field in schema["fields"]:
                self.skip(field["type"], depth + 1)
        elif kind == "array":
            self.skip_blocks((schema["items"],), depth + 1)
        elif kind == "map":
            self.skip_blocks(("string", schema["values"]), depth + 1)
        elif kind == "enum":
            self.size()
        else:
            self.number()

    def skip_blocks(self, entry: tuple[Any, ...], depth: int) -> None:
        while count := self.number():
            if count < 0:
                self.size()  # A negative count is followed by the block's length in bytes.
            for _ in range(abs(count)):
                for part in entry:
                    self.skip(part, depth)

    def size(self) -> int:
        size = self.number()
        if size < 0:
            raise ValueError("a negative length or index")
        return size

    def number(self) -> int:
        zigzag = shift = 0
        while shift < 70:
            byte = self.data[self.at]
            self.at += 1
            zigzag |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (zigzag >> 1) ^ -(zigzag & 1)
            shift += 7
        raise ValueError("a number of over 64 bits")
