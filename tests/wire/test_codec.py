"""Our own records, held to fastavro's reading and writing of the same schemas."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support import avro

from offermatch.records import Feedback, MatchDecision, Offer, Outcome, Product, Source, Trigger
from offermatch.settings import Settings
from offermatch.wire import schemas
from offermatch.wire.codec import Codec

codec = Codec(Settings())
DECODE = {
    Offer: lambda value: codec.decode_offer(None, value)[1],
    Product: lambda value: codec.decode_product(None, value)[1],
    Feedback: lambda value: codec.decode_feedback(None, value)[1],
    MatchDecision: codec.decode_decision,
}
DECISION = MatchDecision.model_validate_json(avro.example("match_decision"))

# Characters of every UTF-8 length.
LETTERS = "a \x00ş€😀"
texts = st.text(LETTERS, max_size=80)
ids = st.text(LETTERS, min_size=1, max_size=20)
moments = st.integers(-(2**41), 2**44).map(
    lambda ms: (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=ms)).astimezone(
        timezone(timedelta(hours=3))
    )
)
listing = {
    "title": texts.map("x{}".format),
    "brand": st.none() | texts,
    "description": st.none() | st.integers(0, 9_000).map("ş".__mul__),
    "price": st.none() | st.floats(allow_nan=False, allow_infinity=False),
    "attributes": st.none() | st.dictionaries(texts, texts, max_size=3),
}
products = st.builds(Product, product_id=ids, gtins=st.none() | st.lists(texts), **listing)
offers = st.builds(
    Offer,
    offer_id=ids,
    updated_at=st.none() | moments,
    candidates=st.none() | st.lists(products, max_size=2),
    **listing,
)
verdicts = st.builds(
    Feedback, offer_id=ids, rejected_product_ids=st.lists(ids), not_in_catalogue=st.booleans()
)
decisions = st.fixed_dictionaries(
    {
        "outcome": st.sampled_from(Outcome),
        "trigger": st.sampled_from(Trigger),
        "product_id": st.none() | ids,
        "candidates": st.sampled_from([(), DECISION.candidates]),
        "source": st.builds(
            Source, partition=st.integers(-1, 2**31 - 1), offset=st.integers(-(2**63), 2**63 - 1)
        ),
        "decided_at": moments,
    }
).map(lambda update: DECISION.model_copy(update=update))


def assert_round_trip(record):
    value = codec.encode(record, "any")
    assert value == avro.write(schemas.FILES[type(record)], record.model_dump())
    assert DECODE[type(record)](value) == record


@pytest.mark.parametrize(("kind", "name"), schemas.FILES.items())
def test_examples_round_trip(kind, name):
    assert_round_trip(kind.model_validate_json(avro.example(name)))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(offers | products | verdicts | decisions)
def test_any_record_round_trips(record):
    assert_round_trip(record)


def test_a_tombstone_is_named_by_its_key():
    assert codec.decode_offer("şişe-1".encode(), None) == ("şişe-1", None)


@pytest.mark.parametrize("key", [None, b"merchant-7", b"\xff"])
def test_the_id_in_the_value_wins_over_any_key(key):
    offer = Offer(offer_id="o1", title="Çay")
    assert codec.decode_offer(key, codec.encode(offer, "any")) == ("o1", offer)
