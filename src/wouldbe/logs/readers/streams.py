"""A file's text, unpacked and decoded to its last byte, or an error."""

import io
import lzma
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from wouldbe.errors import DataError

LINE_LIMIT = 16_000_000  # characters
BLOCK = 1 << 20
CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d": "lz4"}
XZ = b"\xfd7zXZ\0"


def decoded(stream: IO[bytes], encoding: str) -> IO[str]:
    """Python's own bz2 and lzma files take a damaged member for the end, so neither is used."""
    start = stream.read(len(XZ))
    stream.seek(0)
    if start == XZ:
        stream = io.BufferedReader(_XzMembers(stream))
    elif codec := next((codec for mark, codec in CODECS.items() if start.startswith(mark)), None):
        stream = pa.CompressedInputStream(stream, codec)
    return io.TextIOWrapper(stream, encoding)


def blocks(stream: IO[str], name: str) -> Iterator[str]:
    """Whole lines or, of a JSON array, whole objects: many at a time."""
    held, block = "", stream.read(BLOCK)
    if "\0" in block.strip("\0")[:20]:
        raise UnicodeError  # as in UTF-16
    end = "}" if "".join(block[:200].lstrip("\ufeff").split()).startswith("[{") else "\n"
    while block:
        if "\0" in block:
            raise EOFError  # where a crash left the file unwritten
        if len(held) + len(block.partition(end)[0]) > LINE_LIMIT:
            message = f"{name} has a line longer than the limit of {LINE_LIMIT:,} characters."
            raise DataError.of("limits", message)
        whole, found, rest = block.replace("\ufeff", "").rpartition(end)
        if found:
            yield held + whole + found
        held, block = rest if found else held + rest, stream.read(BLOCK)
    yield held


class _XzMembers(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._member = stream, lzma.LZMADecompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self._member.eof:
                if not (packed := self._member.unused_data or self._stream.read(BLOCK)):
                    return 0
                self._member = lzma.LZMADecompressor()
            elif self._member.needs_input and not (packed := self._stream.read(BLOCK)):
                raise EOFError
            if data := self._member.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
