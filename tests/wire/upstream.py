"""Another team's schema for offers, and the settings that map it to ours."""

import json
from datetime import UTC, datetime
from decimal import Decimal

from tests.support import avro

from offermatch.records import Offer
from offermatch.settings import Settings


def record(name, /, **fields):
    listed = [
        {"name": field, "type": kind} | ({"default": None} if isinstance(kind, list) else {})
        for field, kind in fields.items()
    ]
    return {"type": "record", "name": f"shop.{name}", "fields": listed}


def array(items):
    return {"type": "array", "items": items}


AMOUNT = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
MONEY = record("Money", amount=AMOUNT, currency="string")
KEY = record("ListingKey", shop="string", id="long")


def listing_schema(money=MONEY, **more):
    return record(
        "Listing",
        id="long",
        op={"type": "enum", "name": "Op", "symbols": ["UPSERT", "DELETE"]},
        item=["null", record("Item", name="string", colour=["null", "string"])],
        brand=["null", "string"],
        cost=["null", money],
        barcodes=array(record("Barcode", code="string")),
        specs=array(record("Spec", name="string", value="string")),
        changed={"type": "long", "logicalType": "timestamp-micros"},
        **more,
    )


LISTING = listing_schema()
OFFER_FIELDS = {
    "offer_id": "id",
    "title": "item.name",
    "price": "cost.amount",
    "currency": "cost.currency",
    "gtin": "barcodes.0.code",
    "attributes": "specs",
    "attributes.colour": "item.colour",
    "updated_at": "changed",
    "deleted": "op=DELETE",
    "key": "id",
}
CHANGED = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
# What `listing()` means.
OFFER = Offer(
    offer_id="8841",
    title="Çelik Çaydanlık 2 L",
    brand="Akvera",
    price=1299.9,
    currency="TRY",
    gtin="04006381333931",
    attributes={"material": "çelik", "colour": "gri"},
    updated_at=CHANGED,
)


def listing(**changes):
    return {
        "id": 8841,
        "op": "UPSERT",
        "item": {"name": "Çelik Çaydanlık 2 L", "colour": "gri"},
        "brand": "Akvera",
        "cost": {"amount": Decimal("1299.90"), "currency": "TRY"},
        "barcodes": [{"code": "04006381333931"}],
        "specs": [{"name": "material", "value": "çelik"}],
        "changed": CHANGED,
    } | changes


def write(schema, datum):
    return avro.header(schema) + avro.body(schema, datum)


def settings_in(folder, *schemas, **overrides):
    """Settings that know these schemas, the listing and its key, with no registry."""
    for number, schema in enumerate([LISTING, KEY, *schemas]):
        (folder / f"{number}.avsc").write_text(json.dumps(schema))
    return Settings(**{"schema_folder": folder, "offer_fields": OFFER_FIELDS} | overrides)
