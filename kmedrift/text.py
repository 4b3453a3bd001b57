"""Users' text, made safe to show."""

TOKEN_MARK = "§"  # begins the stand-in for a label that may not be quoted
_WIDE_SPACE = "\u3000"  # the ordinary space of Japanese and Chinese, which nobody takes for another


def printable(text: object) -> str:
    """The text on one line, with nothing in it that could steer a terminal."""
    return "".join(each if each.isprintable() or each == _WIDE_SPACE else repr(each)[1:-1] for each in str(text))


def encodable(text: str) -> str:
    """The text with the replacement character for lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="surrogatepass").decode(errors="replace")
