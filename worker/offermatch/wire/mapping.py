"""Turns a record of another team's schema into our fields, as the `*_fields` settings say."""

from collections.abc import Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any
from uuid import UUID

from offermatch.errors import SettingsError
from offermatch.records import Record

Path = tuple[str, ...]

_LISTS = ("gtins", "rejected_product_ids")
_ATTRIBUTE = "attributes."


class FieldMap:
    """Where each of our fields is found. A field with no path is read from its own name.

    A path is `a.b`; `a.0` takes a list's first item, and `a.b` over a list takes each item's `b`.
    `a|b` takes the first that has a value, and an empty path ignores the field. Beside our fields
    there are `attributes.NAME`, `key` (a path into an Avro key) and `deleted` (a path to a value
    that is true or set, or `path=VALUE,VALUE`).
    """

    def __init__(
        self, kind: type[Record], paths: Mapping[str, str], candidates: "FieldMap | None" = None
    ) -> None:
        self._fields = tuple(kind.model_fields)
        self._candidates = candidates
        for target in paths:
            _check_target(kind, target)
        given = dict(paths)
        self._key = _parse(given.pop("key", ""))
        deleted, _, values = given.pop("deleted", "").partition("=")
        self._deleted = _parse(deleted)
        self._deleted_values = {value.strip().lower() for value in values.split(",") if value}
        self._paths = {target: _parse(text) for target, text in given.items()}

    def apply(self, foreign: Mapping[str, Any]) -> dict[str, Any]:
        """Our fields, as far as the record has them. Nothing is validated."""
        own = {name: foreign[name] for name in self._fields if name in foreign}
        attributes = {}
        for target, paths in self._paths.items():
            if target.startswith(_ATTRIBUTE):
                attributes[target.removeprefix(_ATTRIBUTE)] = _first(foreign, paths)
            # A schema version that lacks the path may have the field under our name.
            elif not paths or any(path[0] in foreign for path in paths):
                own[target] = _first(foreign, paths)
        fields = {name: _plain(value) for name, value in own.items() if value is not None}
        for name in _LISTS:
            if name in fields and not isinstance(fields[name], list):
                fields[name] = [fields[name]]
        fields["attributes"] = _attributes(fields.get("attributes", {}), attributes) or None
        if self._candidates and isinstance(fields.get("candidates"), list):
            fields["candidates"] = [
                self._candidates.apply(each) if isinstance(each, dict) else each
                for each in fields["candidates"]
            ]
        return fields

    def is_deletion(self, foreign: Mapping[str, Any]) -> bool:
        flag = _first(foreign, self._deleted)
        if self._deleted_values:
            return str(flag).lower() in self._deleted_values
        # Change-data-capture tools write the flag as text.
        return bool(flag) and str(flag).lower() not in ("false", "0", "n", "no")

    def id_in_key(self, key: Any) -> Any:
        """The id in a decoded Avro key: at the `key` path, or else its only field."""
        if isinstance(key, dict) and self._key:
            key = _first(key, self._key)
        elif isinstance(key, dict) and len(key) == 1:
            [key] = key.values()
        return _plain(key)

    def absent_from(self, schema: Any, named: Mapping[str, Any]) -> list[str]:
        """The targets for which this schema has none of the paths."""
        return [
            target
            for target, paths in (self._paths | {"deleted": self._deleted}).items()
            if paths and not any(_has_path(schema, path, named) for path in paths)
        ]


def _check_target(kind: type[Record], target: str) -> None:
    known = [*kind.model_fields, "key", "deleted"]
    if target not in known and not (target.startswith(_ATTRIBUTE) and "attributes" in known):
        close = get_close_matches(target, known, n=1)
        advice = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
        raise SettingsError(f"{kind.__name__.lower()}_fields: no field is named {target}; {advice}")


def _parse(text: str) -> list[Path]:
    return [tuple(path.strip().split(".")) for path in text.split("|") if path.strip()]


def _first(record: Any, paths: list[Path]) -> Any:
    for path in paths:
        if (value := _follow(record, path)) is not None:
            return value
    return None


def _follow(value: Any, path: Path) -> Any:
    for depth, step in enumerate(path):
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            return [_follow(item, path[depth:]) for item in value]
    return value


def _has_path(schema: Any, path: Path, named: Mapping[str, Any]) -> bool:
    if not path:
        return True
    if isinstance(schema, list):
        return any(_has_path(branch, path, named) for branch in schema)
    match named.get(schema) if isinstance(schema, str) else schema:
        case {"fields": fields}:
            return any(
                field["name"] == path[0] and _has_path(field["type"], path[1:], named)
                for field in fields
            )
        case {"items": items}:
            return _has_path(items, path[1:] if path[0].isdecimal() else path, named)
        case {"values": values}:
            return _has_path(values, path[1:], named)
    return False


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value if item is not None]
    return str(value) if isinstance(value, UUID | Decimal) else value


def _attributes(whole: Any, single: dict[str, Any]) -> Any:
    """Merge a map, a record or a list of (name, value) records with the single attributes."""
    if isinstance(whole, list) and all(isinstance(e, dict) and len(e) == 2 for e in whole):
        whole = {str(name): value for name, value in (entry.values() for entry in whole)}
    if not isinstance(whole, dict):
        return whole
    return {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in (*whole.items(), *single.items())
        if value is not None
    }
