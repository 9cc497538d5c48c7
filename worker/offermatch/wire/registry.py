"""A Confluent-compatible schema registry, with its failures told apart.

Only the registry's own "not found" is the input's fault. Anything else is an outage, so that a
wrong address or an expired password never turns good records into dead letters.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from offermatch.errors import BadRecordError, OutageError, SettingsError
from offermatch.settings.kafka import KafkaSettings
from offermatch.wire.redaction import redact
from offermatch.wire.schemas import OwnSchema

T = TypeVar("T")

# The API's error codes for a subject, version or schema that does not exist.
_NOT_FOUND = {40401, 40402, 40403}
# An incompatible or invalid schema.
_REFUSED = {409, 422}
_TIMEOUT_S = 3
_NUMERIC_OPTIONS = {"timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms"}


class Registry:
    """Each call blocks for a few seconds at most; the caller retries after OutageError."""

    def __init__(self, settings: KafkaSettings) -> None:
        # Imported late: it is slow to load, and many deployments have no registry.
        from confluent_kafka.schema_registry import SchemaRegistryClient

        self._settings = settings
        config: dict[str, Any] = {"timeout": _TIMEOUT_S, "max.retries": 0}
        try:
            for name, secret in settings.registry_options.items():
                value = secret.get_secret_value()
                config[name] = float(value) if name in _NUMERIC_OPTIONS else value
            if settings.registry_user_info:
                config["basic.auth.user.info"] = settings.registry_user_info.get_secret_value()
            self._client = SchemaRegistryClient(config | {"url": settings.registry_url})
        except (ValueError, TypeError, OSError) as error:
            raise SettingsError(f"the registry's settings: {redact(error, settings)}") from None

    def check(self) -> None:
        """Raise OutageError unless the registry answers and takes our credentials."""
        self._call(lambda: self._client.get_subjects(limit=1))

    def fetch(self, schema_id: int) -> tuple[str, list[str]]:
        """A schema's text, and the texts that it refers to, each after its own references."""
        schema = self._call(lambda: self._client.get_schema(schema_id)) if schema_id > 0 else None
        if schema is None:
            raise BadRecordError("unknown_schema", f"the registry has no schema id {schema_id}")
        if schema.schema_type not in (None, "AVRO"):
            raise BadRecordError("not_avro", f"schema id {schema_id} is {schema.schema_type}")
        texts: list[str] = []
        self._gather(schema, texts, set())
        return str(schema.schema_str), texts

    def _gather(self, schema: Any, texts: list[str], seen: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                referred = self._referred(reference.subject, reference.version)
                self._gather(referred, texts, seen)
                texts.append(referred.schema_str)

    def _referred(self, subject: str, version: int) -> Any:
        found = self._call(lambda: self._client.get_version(subject, version, deleted=True))
        if found is None:
            detail = f"the schema refers to {subject} version {version}, which the registry lacks"
            raise BadRecordError("bad_schema", detail)
        return found.schema

    def id_of(self, own: OwnSchema, topic: str) -> int:
        """The id to write with. Registers the schema only if it is absent and that is allowed."""
        from confluent_kafka.schema_registry import Schema

        name = "{namespace}.{name}".format_map(own.json)
        subjects = {"topic": f"{topic}-value", "record": name, "topic_record": f"{topic}-{name}"}
        subject = subjects[self._settings.subject_naming]
        schema = Schema(own.text, "AVRO")
        found = self._call(lambda: self._client.lookup_schema(subject, schema))
        if found is not None and found.schema_id is not None:
            return found.schema_id
        schema_id = None
        if self._settings.register_schemas:
            schema_id = self._call(lambda: self._client.register_schema(subject, schema), subject)
        if schema_id is None:
            raise SettingsError(
                f"the registry has no {name} under the subject {subject}: register its file "
                "from schemas/, or set register_schemas"
            )
        return schema_id

    def _call(self, request: Callable[[], T], registering: str | None = None) -> T | None:
        """The answer, or None if the registry says that there is no such thing."""
        try:
            return request()
        except Exception as error:  # The HTTP and OAuth libraries' errors come through too.
            if getattr(error, "error_code", None) in _NOT_FOUND:
                return None
            why = redact(error, self._settings)[:300] or type(error).__name__
            if registering and getattr(error, "http_status_code", None) in _REFUSED:
                raise SettingsError(
                    f"the registry refuses our schema under the subject {registering}; "
                    f"choose another subject_naming or topic ({why})"
                ) from None
            raise OutageError(f"the registry at {self._settings.registry_url}: {why}") from None
