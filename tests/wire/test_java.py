"""Apache Avro's Java library writes for us, reads what we write, and judges schema changes."""

import itertools
import json
from io import StringIO

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from tests.support import avro
from tests.wire import upstream

from offermatch.records import MatchDecision, Offer
from offermatch.settings import Settings
from offermatch.wire import schemas
from offermatch.wire.codec import Codec


def as_avro_json(schema, datum):
    text = StringIO()
    fastavro.json_writer(text, fastavro.parse_schema(schema), [datum])
    return text.getvalue().strip()


def test_java_writes_our_schema_in_single_object_encoding(java):
    offer = Offer.model_validate_json(avro.example("offer"))
    datum = as_avro_json(avro.load("offer"), offer.model_dump())
    value = bytes.fromhex(java("write-single-object", avro.SCHEMAS / "offer.avsc", datum))
    assert Codec(Settings()).decode_offer(None, value) == (offer.offer_id, offer)


def test_java_writes_a_foreign_schema_in_confluent_framing(java, registry_url, tmp_path):
    path = tmp_path / "listing.avsc"
    path.write_text(json.dumps(upstream.LISTING))
    client = SchemaRegistryClient({"url": registry_url})
    schema_id = client.register_schema("java-listings-value", Schema(path.read_text()))
    body = java("write-blocks", path, as_avro_json(upstream.LISTING, upstream.listing()))
    codec = Codec(Settings(registry_url=registry_url, offer_fields=upstream.OFFER_FIELDS))
    value = b"\x00" + schema_id.to_bytes(4) + bytes.fromhex(body)
    assert codec.decode_offer(None, value) == ("8841", upstream.OFFER)


def test_java_reads_our_decisions_in_both_framings(java, registry_url, tmp_path):
    decision = MatchDecision.model_validate_json(avro.example("match_decision"))
    value = Codec(Settings()).encode(decision, "java-decisions")
    seen = java("read-single-object", avro.SCHEMAS / "match_decision.avsc", value.hex())
    assert MatchDecision.model_validate(json.loads(seen)) == decision

    value = Codec(Settings(registry_url=registry_url)).encode(decision, "java-decisions")
    registered = SchemaRegistryClient({"url": registry_url}).get_schema(int.from_bytes(value[1:5]))
    (tmp_path / "fetched.avsc").write_text(registered.schema_str)
    assert java("read", tmp_path / "fetched.avsc", value[5:].hex()) == seen


def incompatible_pairs(java, paths):
    """(reader, writer) pairs that fail, trying both directions."""
    pairs = itertools.permutations(paths, 2)
    return [pair for pair in pairs if java("can-read", *pair) != "COMPATIBLE"]


@pytest.mark.parametrize("name", schemas.FILES.values())
def test_every_version_of_a_schema_reads_every_other(java, name):
    versions = [avro.SCHEMAS / f"{name}.avsc", *avro.SCHEMAS.glob(f"released/{name}.v*.avsc")]
    assert len(versions) > 1
    assert incompatible_pairs(java, versions) == []


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        (lambda fields: [*fields, {"name": "new", "type": ["null", "int"], "default": None}], []),
        (lambda fields: [*fields, {"name": "new", "type": "int"}], ["changed"]),
        (lambda fields: [each for each in fields if each["name"] != "title"], ["offer"]),
    ],
    ids=["optional field added", "required field added", "required field removed"],
)
def test_that_check_fails_in_the_direction_that_a_change_breaks(java, tmp_path, change, broken):
    schema, changed = avro.load("offer"), tmp_path / "changed.avsc"
    changed.write_text(json.dumps(schema | {"fields": change(schema["fields"])}))
    pairs = incompatible_pairs(java, [avro.SCHEMAS / "offer.avsc", changed])
    assert [reader.stem for reader, _ in pairs] == broken
