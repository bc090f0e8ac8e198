# SPDX-License-Identifier: MIT
"""Stripes in Python and in lowlatctl, over fake links from a, b and c to x, y and z."""

import asyncio
import errno
import os
import random
import subprocess
import threading

import numpy
import pytest

import lowlat


@pytest.fixture(autouse=True)
def links(monkeypatch):
    """Takes an order such as "cut a"."""
    program = os.environ.get("FAKE_LINKS") or pytest.skip("$FAKE_LINKS does not name fake-links")
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        orders, replies = server.stdin, server.stdout
        assert orders and replies
        monkeypatch.setenv("LOWLAT_RUN_DIR", replies.readline().decode().strip())

        def order(line):
            os.write(orders.fileno(), f"{line}\n".encode())
            replies.readline()

        yield order


def lowlatctl(command, data=b""):
    words = ["lowlatctl", *command.split()]
    return subprocess.run(words, input=data, capture_output=True, check=False, timeout=60)


def test_a_stripe_is_used_as_a_channel_is():
    with lowlat.open("a,b,c", sleep=True) as near, lowlat.open("x,y,z", sleep=True) as far:
        assert near.info()[:] == ("up", 1, "rc", 8, 256, 256, False, 0, 1, 7)
        rows = numpy.arange(7 * 200, dtype=numpy.uint8).reshape(7, 200)
        near.send_many(rows[:6])
        with near.claim() as buffer:
            numpy.frombuffer(buffer, numpy.uint8)[:200] = rows[6]
            assert buffer.send(200) == 6
        near.flush(5)
        messages = far.receive_many(7, timeout=5)
        views = [numpy.frombuffer(message, numpy.uint8) for message in messages]
        assert [message.sequence for message in messages] == list(range(7))
        far.send(b"back", reply_to=messages[0])
        assert bytes(near.receive(5)) == b"back"
        assert near.stripe_info() == lowlat.StripeInfo(members=3, sent=7, confirmed=7, received=1)
        with pytest.raises(OSError, match="a stripe has no forward"):
            far.forward(messages[0])
        pytest.raises(TimeoutError, far.receive, 0.01)
    assert numpy.array_equal(views, rows)
    with lowlat.open("a") as channel:
        assert channel.stripe_info() is None


def test_a_failed_member_raises_with_what_was_confirmed(links):
    with lowlat.open("a,b", sleep=True) as near, lowlat.open("x,y", sleep=True) as far:
        near.send_many([b"0", b"1", b"2"])
        near.flush(5)
        links("cut b")
        with pytest.raises(OSError, match="the first 3 of 3 messages were confirmed") as failure:
            near.send(b"3")
        assert failure.value.errno == errno.EIO
        assert [bytes(far.receive(5)) for _ in range(3)] == [b"0", b"1", b"2"]
        with pytest.raises(OSError, match="'y' lost its connection; 3 messages were received"):
            far.receive(5)


def test_threads_share_a_stripe_and_asyncio_waits_on_one(monkeypatch):
    monkeypatch.setattr("lowlat._asyncio._LONGEST_SLEEP", 1000)  # so only the descriptor wakes it

    def produce(first):
        for number in range(first, first + 60):
            near.send(bytes([number]), timeout=20)

    async def consume():
        return [bytes(await far.receive_async(20))[0] for _ in range(180)]

    with lowlat.open("a,b", sleep=True) as near, lowlat.open("x,y") as far:
        threads = [threading.Thread(target=produce, args=[first]) for first in (0, 60, 120)]
        for thread in threads:
            thread.start()
        seen = asyncio.run(consume())
        for thread in threads:
            thread.join()
    assert sorted(seen, key=lambda number: number // 60) == list(range(180))


def test_a_child_of_fork_ends_no_stream():
    with lowlat.open("a,b", sleep=True) as near, lowlat.open("x,y", sleep=True) as far:
        near.send(b"before")
        child = os.fork()
        if child == 0:
            near.close()
            far.close()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        near.send(b"after")
        assert [bytes(far.receive(5)) for _ in range(2)] == [b"before", b"after"]


def test_lowlatctl_moves_bytes_to_receivers_that_take_turns():
    data = random.Random(1).randbytes(100 * 256 + 5)
    sent = []
    sender = threading.Thread(target=lambda: sent.append(lowlatctl("send a,b,c --raw", data)))
    sender.start()
    parts = [lowlatctl(f"recv x,y,z --raw --count {count}").stdout for count in (40, 61)]
    sender.join()
    assert sent[0].returncode == 0 and b"".join(parts) == data


def test_lowlatctl_names_the_cause(links):
    def refused(status, cause, command, data=b""):
        result = lowlatctl(command, data)
        assert (result.returncode, result.stdout) == (status, b"")
        assert cause in result.stderr.decode() and result.stderr.count(b"\n") == 1

    refused(2, "'' is not a valid channel name", "send a,")
    refused(2, "only on ud", "send a,b --peer 192.0.2.1 --qpn 2")
    refused(2, "only ud has senders", "recv x,y --sender")
    refused(1, "in the stripe twice", "send a,a")
    refused(1, "differ in slot size", "send a,narrow")
    too_long = "line 3 is longer than the 256-byte slots of stripe 'a,b'; the 2 before it were sent"
    refused(1, too_long, "send a,b", b"one\n\n" + bytes(257))
    refused(1, "differ in the order", "recv y,x")
    assert lowlatctl("recv x,y --timeout 50ms").stdout == b"one\n\n"
    refused(1, "only 0 of 1 messages came", "recv x,y --count 1 --timeout 1ms")
    links("cut b")
    refused(1, "channel 'b' is failed, not up", "send a,b")
