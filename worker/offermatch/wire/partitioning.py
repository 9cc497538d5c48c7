"""Which partition owns an offer."""

from confluent_kafka import murmur2


def home_partition(offer_id: str, partitions: int) -> int:
    """Where a Java producer would put a record with this key."""
    return murmur2(offer_id.encode(), partitions)
