"""The librdkafka properties that cannot be passed through."""

from collections.abc import Iterable

# With librdkafka's aliases for each.
_GUARANTEE = {
    "acks",
    "allow.auto.create.topics",
    "auto.commit.enable",
    "auto.offset.reset",
    "default.topic.config",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.remote.assignor",
    "isolation.level",
    "message.max.bytes",
    "message.send.max.retries",
    "offset.store.method",
    "partition.assignment.strategy",
    "partitioner",
    "queuing.strategy",
    "request.required.acks",
    "retries",
    "test.mock.num.brokers",
    "transactional.id",
}
_OWN_SETTINGS = {
    "bootstrap.servers": "brokers",
    "metadata.broker.list": "brokers",
    "group.id": "group_id",
    "group.instance.id": "group_instance_id",
    "group.protocol": "group_protocol",
    "max.poll.interval.ms": "max_poll_interval_ms",
    "session.timeout.ms": "session_timeout_ms",
    "transaction.timeout.ms": "transaction_timeout_ms",
}


def refuse_reserved(names: Iterable[str]) -> None:
    """Raise ValueError for the first property that is offermatch's own to set."""
    for name in names:
        # librdkafka takes a topic's properties with this prefix too.
        bare = name.removeprefix("topic.")
        if bare in _GUARANTEE:
            raise ValueError(f"{name} cannot be changed: the delivery guarantee rests on it")
        if bare in _OWN_SETTINGS:
            raise ValueError(f"in place of {name}, use the setting {_OWN_SETTINGS[bare]}")
