# SPDX-License-Identifier: MIT
"""Answer an FPGA's RoCE messages, reading and writing them in place.

    with lowlat.open("syndromes") as channel:
        with channel.receive(timeout=5) as message:
            channel.send(decode(numpy.frombuffer(message, numpy.uint8)), reply_to=message)

A time-out raises TimeoutError, and any other failure of a channel raises OSError. Using what was
released, sent or closed raises ValueError.
"""

from ._core import Buffer, Channel, Message, open, release
from ._daemon import channels, histogram, misses, stats
from ._records import Kind, Record, read_record
from ._values import Info, Metadata, StripeInfo

__version__ = release
__all__ = [
    "Buffer",
    "Channel",
    "Info",
    "Kind",
    "Message",
    "Metadata",
    "Record",
    "StripeInfo",
    "channels",
    "histogram",
    "misses",
    "open",
    "read_record",
    "stats",
]
