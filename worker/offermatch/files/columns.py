"""Which column of a file holds which field."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from offermatch.errors import InputError

# One attribute in a column of its own: `attributes.size`, `offer_attributes.size`.
_ATTRIBUTE = re.compile(r"(.*?attributes)\s*\.\s*(.+)", re.IGNORECASE)
# What `table.name_columns` appends to a name that the header repeats.
_REPEAT = re.compile(r" \(repeat \d+\)$")
_LISTED = 40


class MissingColumnError(InputError):
    """A file lacks a field that its kind needs."""


def _key(name: str) -> str:
    """Equal for `offer_id`, `Offer ID` and `OFFER_İD`."""
    return "".join(filter(str.isalnum, name.casefold().replace("ı", "i")))


@dataclass(frozen=True)
class Layout:
    """The fields of one kind of file. `scope` lets --map speak of this kind alone."""

    fields: tuple[str, ...]
    required: tuple[str, ...]
    scope: str = ""

    def spellings(self, field: str) -> list[str]:
        """The names for a field, the most specific first."""
        names = [field]
        if "gtin" in field:
            names.append(field.removesuffix("s") if field.endswith("s") else f"{field}s")
        if field in ("offer_id", "product_id"):  # as the pair files' prefix rule would have it
            names.append(field.removesuffix("id") + field)
        return names


class ColumnMap:
    """The user's FIELD=COLUMN entries. One that no file can use is an error, not a silent gap."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._entries: list[tuple[str, str]] = []
        for entry in entries:
            field, _, column = (part.strip() for part in entry.partition("="))
            if not field or not column:
                raise InputError(f"--map takes FIELD=COLUMN, such as title=Name, not {entry!r}")
            self._entries.append((field, column))
        self._used: set[tuple[str, str]] = set()
        self._seen: list[tuple[Path, Layout, Sequence[str]]] = []
        self._shared = False

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Open several files inside this: an entry then needs to fit only one of them."""
        self._shared = True
        try:
            yield
        finally:
            self._shared = False
        self._check_used()

    def fits(self, layout: Layout, columns: Sequence[str]) -> bool:
        """Whether these columns hold every required field."""
        return all(self._candidates(layout, field, columns) for field in layout.required)

    def check(self, path: Path, layout: Layout, columns: Sequence[str]) -> None:
        """Raise InputError if a file's header lacks a field, repeats one, or defeats an entry."""
        for field in layout.fields:
            found = self._candidates(layout, field, columns)
            if len(found) > 1:
                raise InputError(
                    f"{path}: the columns {_listed(found)} could each be {field}; "
                    f"choose one with --map {field}=COLUMN"
                )
        missing = [f for f in layout.required if not self._candidates(layout, f, columns)]
        if missing:
            flags = " ".join(f"--map {field}=COLUMN" for field in missing)
            raise MissingColumnError(
                f"{path} has no column for {' or '.join(missing)}; name it with {flags}. "
                f"Columns found: {_listed(columns)}"
            )
        for field, column in self.locate(layout, columns).items():
            self._used.update(
                entry
                for entry in self._entries_for(layout, field)
                if _key(entry[1]) == _key(column)
            )
        self._seen.append((path, layout, columns))
        if not self._shared:
            self._check_used()

    def locate(self, layout: Layout, columns: Sequence[str]) -> dict[str, str]:
        """The column of each field that has one, with `attributes.NAME` as a field of its own."""
        located = {}
        for column in columns:
            if field := _attribute_field(layout, column):
                located[field] = column
        mapped = (_attribute_field(layout, name) for name, _ in self._entries)
        for field in (*layout.fields, *filter(None, mapped)):
            if found := self._candidates(layout, field, columns):
                located[field] = found[0]
        return located

    def _entries_for(self, layout: Layout, field: str) -> list[tuple[str, str]]:
        names = layout.spellings(field)
        keys = dict.fromkeys(_key(scope + name) for scope in (layout.scope, "") for name in names)
        return [entry for key in keys for entry in self._entries if _key(entry[0]) == key]

    def _candidates(self, layout: Layout, field: str, columns: Sequence[str]) -> list[str]:
        mapped = [column for _, column in self._entries_for(layout, field)]
        for name in (*mapped, *layout.spellings(field)):
            if name in mapped and name in columns:
                return [name]
            key = _key(name)
            if key and (found := [c for c in columns if _key(_REPEAT.sub("", c)) == key]):
                return found
        return []

    def _check_used(self) -> None:
        for field, column in self._entries:
            if (field, column) in self._used or not self._seen:
                continue
            layouts = [layout for _, layout, _ in self._seen]
            known = [s + f for each in layouts for f in each.fields for s in ("", each.scope)]
            if _key(field) in map(_key, known) or _ATTRIBUTE.fullmatch(field):
                found = "; ".join(f"{path}: {_listed(names)}" for path, _, names in self._seen)
                raise InputError(f"--map {field}={column} fits no column. Columns found in {found}")
            fields = ", ".join(dict.fromkeys(f for each in layouts for f in each.fields))
            close = get_close_matches(field, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the fields are {fields}"
            raise InputError(f"--map FIELD=COLUMN: there is no field {field!r}; {hint}")


def _attribute_field(layout: Layout, name: str) -> str | None:
    if found := _ATTRIBUTE.fullmatch(name):
        for field in layout.fields:
            if _key(found[1]) in (_key(field), _key(layout.scope + field)):
                return f"{field}.{found[2]}"
    return None


def _listed(columns: Sequence[str]) -> str:
    names = ", ".join(repr(column[:60]) for column in columns[:_LISTED]) or "none"
    return names + (f" and {len(columns) - _LISTED} more" if len(columns) > _LISTED else "")
