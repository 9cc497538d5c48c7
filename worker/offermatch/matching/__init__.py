"""From an offer to a judgement, with no knowledge of Kafka."""
