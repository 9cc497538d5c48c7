"""Barcodes: GTIN-8, UPC, EAN and GTIN-14."""

_LENGTHS = (8, 12, 13, 14)
_COUNTING = "01234567890123456789"


def valid_gtin(text: str) -> str | None:
    """Return the code as 14 digits, or None if it is malformed or a placeholder."""
    digits = text.strip().replace(" ", "").replace("-", "")
    if len(digits) not in _LENGTHS or not (digits.isascii() and digits.isdigit()):
        return None
    padded = digits.zfill(14)
    if (3 * sum(map(int, padded[::2])) + sum(map(int, padded[1::2]))) % 10:
        return None
    body = padded[:-1].lstrip("0")
    is_placeholder = len(body) < 4 or len(set(body)) == 1 or body in _COUNTING
    return None if is_placeholder else padded
