"""Bytes to text: UTF-8, or what a byte-order mark says.

Other bytes become U+FFFD and are never dropped, so a Windows-1252 "µA" cannot turn into "A".
"""

from collections.abc import Iterable, Iterator

import webencodings


def decode(data: bytes) -> str:
    text: str = webencodings.decode(data, webencodings.UTF8)[0]
    return text


def decode_chunks(chunks: Iterable[bytes]) -> Iterator[str]:
    """The same, for a file too large to hold."""
    pieces: Iterator[str] = webencodings.iter_decode(chunks, webencodings.UTF8)[0]
    return pieces


def storable(text: str) -> str:
    """Spells out the lone surrogates that stand for undecodable bytes in a name."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def unix_lines(text: str) -> str:
    """With every kind of line end as "\\n"."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
