"""A pydicom plugin for lossless and 12-bit JPEG, as archives store scans, on imagecodecs."""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder

_CODECS: dict[str, Any] = {
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}


def is_available(syntax: str) -> bool:
    """What pydicom asks of a plugin."""
    return syntax in _CODECS


def decode(stream: bytes, runner: Any) -> bytes:
    """One grey frame. The colour space of others would be in doubt."""
    if runner.samples_per_pixel != 1:
        raise NotImplementedError("only grey images are decoded")
    frame = _CODECS[runner.transfer_syntax](stream)
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()


def register() -> None:
    """Add the plugin after pydicom's own, which are tried first."""
    for syntax in _CODECS:
        get_decoder(syntax).add_plugin(__name__, (__name__, "decode"))
