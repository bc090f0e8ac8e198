# SPDX-License-Identifier: MIT
"""The plain values that a channel and its messages give."""

from typing import Any, NamedTuple

# As enum lowlat_state and enum lowlat_wire of <lowlat/abi/channel.h>.
_STATES = {0: "down", 1: "ready", 2: "up", 3: "failed", 4: "removed"}
_WIRES = {1: "hsb", 2: "loop", 3: "rc", 4: "ud"}


class Info(NamedTuple):
    state: str
    generation: int
    wire: str
    slots: int
    slot_size: int
    largest_send: int
    metadata: bool
    worker: int
    workers: int
    tx_slots: int


class StripeInfo(NamedTuple):
    """Messages since the stripe was opened. The first `confirmed` of those sent are at the peer."""

    members: int
    sent: int
    confirmed: int
    received: int


class Metadata(NamedTuple):
    """What a Sensor Bridge says of a frame. Its times are on its own clock."""

    flags: int
    psn: int
    crc: int
    frame_number: int
    bytes_written: int
    frame_seconds: int
    frame_ns: int
    metadata_seconds: int
    metadata_ns: int


def info_of(state: int, generation: int, wire: int, *rest: Any) -> Info:
    return Info(_STATES.get(state, "unknown"), generation, _WIRES.get(wire, "unknown"), *rest)
