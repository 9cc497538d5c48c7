"""Keeps secrets out of what client libraries and servers say."""

import re
from base64 import b64encode

from offermatch.settings.kafka import KafkaSettings

_SECRET_OPTION = re.compile(r"password|passphrase|secret|token$|\.pem$|\.config$|user\.info|proxy")


def secrets_of(settings: KafkaSettings) -> list[str]:
    """Longest first, so that one which contains another is hidden whole."""
    options = (
        settings.kafka_options,
        settings.consumer_options,
        settings.producer_options,
        settings.registry_options,
    )
    given = [settings.sasl_password, settings.registry_user_info]
    given += [each[name] for each in options for name in each if _SECRET_OPTION.search(name)]
    secrets = {secret.get_secret_value() for secret in given if secret}
    # Basic credentials travel in base64, and their password counts by itself.
    for pair in [secret for secret in secrets if ":" in secret]:
        secrets |= {pair.partition(":")[2], b64encode(pair.encode()).decode()}
    return sorted(filter(None, secrets), key=len, reverse=True)


def redact(message: object, settings: KafkaSettings) -> str:
    text = str(message)
    for secret in secrets_of(settings):
        text = text.replace(secret, "[hidden]")
    return text
