# SPDX-License-Identifier: MIT
"""Sending, receiving and waiting."""

import ast
import asyncio
import errno
import os
import signal
import threading
import time
from pathlib import Path

import numpy
import pytest
from conftest import run

import lowlat


def test_numpy_reads_and_writes_in_place(channel):
    assert channel.info()[:] == ("up", 1, "loop", 8, 256, 256, False, 0, 1, 8)
    with channel.claim() as buffer:
        numpy.frombuffer(buffer, numpy.uint16)[:100] = range(100)
        assert numpy.frombuffer(buffer, numpy.uint16)[99] == 99
        assert buffer.send(200) == channel.send(numpy.arange(12).reshape(3, 4).T) - 1
    with channel.receive(timeout=5) as first, channel.receive(5) as second:
        array = numpy.frombuffer(first, numpy.uint16)
        assert list(array) == list(range(100)) and not array.flags.writeable
        assert numpy.shares_memory(array, numpy.frombuffer(first, numpy.uint8))
        assert bytes(second) == numpy.arange(12).reshape(3, 4).T.tobytes()
        assert (len(first), second.sequence - first.sequence, first.overrun()) == (200, 1, False)
        channel.forward(first)
    assert len(channel.receive(5)) == 200
    channel.flush(5)
    assert channel.unconfirmed() == []


def test_batches_keep_their_order(channel):
    rows = numpy.arange(6 * 40, dtype=numpy.uint8).reshape(6, 40)
    channel.send_many(rows)
    channel.flush(5)
    assert [bytes(message) for message in channel.receive_many(4, 5)] == list(map(bytes, rows[:4]))
    rest = channel.receive_many(10**12, timeout=5)
    with pytest.raises(OSError, match="257 bytes do not fit"):
        channel.send_many([b"not sent", bytes(257)])
    with pytest.raises(ValueError, match="one message for each"):
        channel.send_many([b"not sent"], reply_to=rest)
    channel.send_many([b"a", b""], reply_to=rest)
    assert [bytes(channel.receive(5)) for _ in rest] == [b"a", b""]


def test_failures_have_python_types_and_words(channel):
    with pytest.raises(FileNotFoundError, match="no channel 'absent'"):
        lowlat.open("absent")
    with pytest.raises(OSError) as busy:
        lowlat.open(channel.name)
    assert busy.value.errno == errno.EBUSY
    with pytest.raises(OSError, match="300 bytes do not fit the 256-byte slots"):
        channel.send(bytes(300))
    started = time.monotonic()
    with pytest.raises(TimeoutError, match="a message on channel 'loop'"):
        channel.receive(timeout=0.02)
    assert time.monotonic() - started >= 0.02
    claimed = [channel.claim(0) for _ in range(8)]
    with pytest.raises(OSError, match="all 8 slots"):
        channel.claim()
    claimed.clear()
    channel.claim(0)
    run("lowlatctl channel remove loop")
    with pytest.raises(OSError, match="was removed"):
        channel.receive(5)


@pytest.mark.parametrize("sleep", [False, True])
def test_another_thread_runs_and_sends_during_a_wait(loop, sleep):
    with lowlat.open(loop, sleep=sleep) as channel:
        threading.Timer(0.02, channel.send, [b"from a thread"]).start()
        assert bytes(channel.receive(10)) == b"from a thread"


@pytest.mark.parametrize("wait", ["spin", "sleep", "standby"])
def test_ctrl_c_ends_a_wait(loop, wait):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with lowlat.open(loop, sleep=wait == "sleep") as channel, pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        lowlat.open(loop, standby=True) if wait == "standby" else channel.receive()
    signal.signal(signal.SIGINT, before)


def test_asyncio(channel, monkeypatch):
    monkeypatch.setattr("lowlat._asyncio._LONGEST_SLEEP", 1000)  # so only the descriptor wakes it

    async def produce():
        for number in range(5):
            await asyncio.sleep(0.005)
            await channel.send_async(bytes([number]))

    async def consume():
        seen = b""
        async for message in channel:
            with message:
                seen += bytes(message)
            if len(seen) == 5:
                break
        return seen

    async def main():
        with pytest.raises(TimeoutError):
            await channel.receive_async(timeout=0.01)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(channel.receive_async(), 0.01)
        return await asyncio.wait_for(asyncio.gather(consume(), produce()), 20)

    assert asyncio.run(main())[0] == bytes(range(5))


def test_the_stubs_name_what_the_types_have():
    stubs = ast.parse(Path(lowlat.__file__).with_name("_core.pyi").read_text())
    classes = [node for node in stubs.body if isinstance(node, ast.ClassDef)]
    assert len(classes) == 3
    for stub in classes:
        public = {name for name in vars(getattr(lowlat, stub.name)) if name[0] != "_"}
        assert public == {method.name for method in stub.body if method.name[0] != "_"}
