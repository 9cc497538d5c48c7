"""Records to Avro and back, in single-object encoding or Confluent framing."""

from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from offermatch.errors import BadRecordError
from offermatch.records import Feedback, MatchDecision, Moment, Offer, Product, Record
from offermatch.settings.kafka import KafkaSettings
from offermatch.wire import schemas
from offermatch.wire.decoder import Decoder
from offermatch.wire.encoder import Encoder, encoder_for
from offermatch.wire.mapping import FieldMap
from offermatch.wire.registry import Registry
from offermatch.wire.writers import CONFLUENT_MARKER, Writers

_MOMENT: TypeAdapter[datetime | None] = TypeAdapter(Moment | None)


class Codec:
    """For one thread. It blocks only to ask the registry about a schema that is new to it.

    `decode_offer`, `decode_product` and `decode_feedback` take a Kafka record's key and value and
    give its id and the record, or None for a deletion. They raise BadRecordError for bad input,
    and OutageError while the registry is away.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        self._registry = Registry(settings) if settings.registry_url else None
        self._writers = Writers(self._registry, settings.schema_folder)
        self._framing: dict[tuple[type[Record], str], tuple[bytes, Encoder]] = {}

        def decoder(kind: Any, id_field: str, fields: FieldMap) -> Decoder[Any]:
            key_format = settings.key_formats.get(kind.__name__.lower(), "string")
            limit = settings.max_record_bytes
            return Decoder(kind, id_field, fields, key_format, self._writers, limit)

        product_fields = FieldMap(Product, settings.product_fields)
        offer_fields = FieldMap(Offer, settings.offer_fields, candidates=product_fields)
        feedback_fields = FieldMap(Feedback, settings.feedback_fields)
        self._offers: Decoder[Offer] = decoder(Offer, "offer_id", offer_fields)
        products: Decoder[Product] = decoder(Product, "product_id", product_fields)
        feedback: Decoder[Feedback] = decoder(Feedback, "offer_id", feedback_fields)
        self.decode_offer = self._offers.decode
        self.decode_product = products.decode
        self.decode_feedback = feedback.decode

    def withdrawn_at(self, value: bytes) -> datetime | None:
        """The `updated_at` of an offer that a field marks as deleted."""
        fields, _ = self._offers.read(value)
        try:
            return _MOMENT.validate_python(fields.get("updated_at"))
        except ValueError:
            raise BadRecordError("invalid_record", "updated_at: not a time") from None

    def decode_decision(self, value: bytes) -> MatchDecision:
        writer, start = self._writers.of(value)
        datum = writer.read(value, start)
        try:
            return MatchDecision.model_validate(datum)
        except ValueError:
            raise BadRecordError("invalid_record", "not a MatchDecision") from None

    def prepare(self, kind: type[Record], topic: str) -> tuple[bytes, Encoder]:
        """Settle the header and schema for a topic, so that `encode` cannot fail for them later.

        Raises OutageError while the registry is away, and SettingsError if it lacks or refuses
        the schema.
        """
        own = schemas.current(kind)
        header = own.header
        if self._registry:
            header = CONFLUENT_MARKER + self._registry.id_of(own, topic).to_bytes(4)
        framing = self._framing[kind, topic] = header, encoder_for(own.json)
        return framing

    def encode(self, record: Record, topic: str) -> bytes:
        kind = type(record)
        header, encoder = self._framing.get((kind, topic)) or self.prepare(kind, topic)
        return header + encoder(record)
