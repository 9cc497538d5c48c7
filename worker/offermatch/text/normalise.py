"""The one normal form of text, for retrieval, training and serving alike."""

import re

from offermatch.text.folding import fold
from offermatch.text.quantities import rewrite_quantities

# Bundles and snapshots record it: raise it with any change to what `split_words` returns.
NORMALISATION_VERSION = 1

_TAG = re.compile(r"</?(?:b|i|u|p|br|em|strong|span|div|li|ul|font)\b[^<>]{0,200}>")
_SLOGAN = re.compile(
    r"""(?<!\w)(?:
    (?:free|fast|express|next\ day|same\ day)\ (?:shipping|delivery|postage|returns)
    | (?:best|lowest|great|special)\ (?:price|deal|offer|seller) | hot\ (?:sale|deal) | on\ sale
    | in\ stock | buy\ now | limited\ (?:time\ )?offer | \d\d?\ ?%\ ?(?:off|indirim\w*)
    | (?:ucretsiz|bedava|hizli|ayni\ gun)\ (?:kargo|teslimat)\w* | kargo\ (?:bedava|ucretsiz)
    | (?:%\ ?\d\d?\ )?indirim(?:li|de)? | kampanya(?:li)? | stoktan | faturali
    | (?:super|sok|uygun|en\ ucuz|ozel)\ fiyat\w* | firsat\ urunu | cok\ satan
    | \d\ al\ \d\ ode | \d\ yil\ garanti(?:li)? | \d\ years?\ (?:warranty|guarantee)
    )(?!\w)""",
    re.VERBOSE,
)
# `S24+` is `S24 Plus`, but `A++` and `8+128` are no editions.
_PLUS = re.compile(r"(?:(?<=\d)|(?<=pro)|(?<=edge))\+(?![\w+])")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_INNER_APOSTROPHE = re.compile(r"(?<=[^\W\d])'(?=[^\W\d])")
_IDEOGRAPHS = "\u3400-\u9fff"
# The vowel signs of Indic, Thai and neighbouring scripts are not in `\w`.
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0eff\u1000-\u109f"
_WORD = re.compile(
    rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]+|[{_VOWEL_SIGNS}]|(?<=\d)\.(?=\d))+",
)


def split_words(text: str) -> list[str]:
    """Return folded words without punctuation, each quantity being one word in one unit."""
    text = " ".join(fold(text).split())
    if "<" in text:
        text = _TAG.sub(" ", text)
    text = _SLOGAN.sub(" ", text)
    if "+" in text:
        text = _PLUS.sub(" plus ", text)
    text = rewrite_quantities(text)
    if "," in text:
        text = _DECIMAL_COMMA.sub(".", text)
    if "'" in text:
        text = _INNER_APOSTROPHE.sub("", text)
    return _WORD.findall(text)


def normalise(text: str) -> str:
    return " ".join(split_words(text))
