"""Corrupts requests on their way to a site, and replies on their way back, at every point of a real job."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from google.protobuf.message import Message

from colonnade import ColonnadeError, Rank, Run
from colonnade.engines.hosting import InlineTransport
from coordinator.api.progress import quiet
from coordinator.execute import execute
from protocol import messages_pb2 as pb
from protocol.transport import chunks
from site_agent.governance.policy import Policy
from tests.support.cases import mixed_table, submit, write
from tests.support.recording import Recording

SECRET = "vermilion"
JOB = Run(label="y", top=3, l1=0.001)


def places(message):
    """Every (container, key) that holds a plain value, however deep."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, Message):
            if message.HasField(field.name):
                yield from places(value)
        elif isinstance(value, str | bytes | int | float):
            yield message, field.name
        else:
            for key in value if hasattr(value, "keys") else range(len(value)):
                yield from places(value[key]) if isinstance(value[key], Message) else [(value, key)]


def corrupt(data, earlier, dice):
    way = dice.randrange(10)
    if way == 0:
        return dice.choice([dice.randbytes(dice.randrange(40)), data[: dice.randrange(len(data))], data + data])
    if way == 1:
        return bytes(byte ^ (dice.random() < 3 / len(data)) << dice.randrange(8) for byte in data)
    request = pb.Request.FromString(data)
    if way == 2:
        request = pb.Request.FromString(
            dice.choice(earlier) + pb.Request(operation=request.operation).SerializeToString()
        )
    elif way == 3:
        piece = pb.Chunk(offset=dice.choice([0, 5, 1 << 63]), total=dice.choice([0, len(data), 1 << 40]), data=data)
        request = dice.choice([pb.Request(chunk=piece), pb.Request(fetch=pb.Fetch(offset=piece.offset))])
    else:
        holder, key = dice.choice([*places(request)])
        old = getattr(holder, key) if isinstance(holder, Message) else holder[key]
        new = {
            bool: lambda: not old,
            int: lambda: dice.choice([0, 1, 2, 3, 251, (1 << 31) - 1]),
            float: lambda: dice.choice([0.0, -1.0, 1e-320, 1e308, float("inf"), float("nan")]),
            str: lambda: dice.choice(["", "id", "colour", "*", "\n\x1b", "x" * 100_000]),
            bytes: lambda: dice.choice([b"", old[1:], old * 2, dice.randbytes(len(old)), b"\xff" * len(old)]),
        }[type(old)]()
        setattr(holder, key, new) if isinstance(holder, Message) else holder.__setitem__(key, new)
    return request.SerializeToString()


class Meddler:
    """Passes a job through, but for one round trip."""

    def __init__(self, inner, target, meddle):
        self.sites, self.replies, self._inner, self._target, self._meddle = inner.sites, [], inner, target, meddle

    def call(self, requests):
        meddling = len(self.replies) == self._target
        self.replies.append(self._meddle(requests, self._inner.call) if meddling else self._inner.call(requests))
        return self.replies[-1]


@pytest.fixture
def files():
    table = mixed_table(0, rows=300)
    table.loc[0, "colour"] = SECRET
    return write({"a": table[["y", "n0", "colour"]], "b": table[["n1"]]})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_site_answers_or_refuses_anything_audits_it_and_carries_on(files, seed):
    dice, clean = random.Random(seed), Recording(files, JOB)
    earlier = [request.SerializeToString() for exchange in clean.exchanges for request in exchange.requests.values()]
    earlier += [pb.Request(**{kind: {"columns": [1, 3 << 24]}}).SerializeToString() for kind in ("storage", "survey")]
    firsts = list({exchange.kind: number for number, exchange in reversed([*enumerate(clean.exchanges)])}.values())
    for file in files:
        Path(file.stem).mkdir()
    sites = InlineTransport({file.stem: Policy(file, "id", ["y"], state=Path(file.stem)) for file in files})
    assert execute(JOB, sites, quiet) == clean.result
    Path("a/audit.jsonl").unlink()
    sent = []

    def meddle(requests, call):
        for _ in range(3):
            sent.append(call({site: corrupt(data, earlier, dice) for site, data in requests.items()}))
        raise InterruptedError

    for target in firsts * 6:
        meddler = Meddler(sites, target, meddle)
        with suppress(InterruptedError):
            execute(JOB, meddler, quiet)
        sent += meddler.replies
    replies = [reply for exchange in sent for reply in exchange.values()]
    assert sum(bool(pb.Reply.FromString(reply).refusal) for reply in replies) > 200
    assert not any(SECRET.encode() in reply for reply in replies)
    audited = [json.loads(line)["bytes"] for line in Path("a/audit.jsonl").read_text().splitlines()]
    assert sorted(audited) == sorted(len(exchange["a"]) for exchange in sent if "a" in exchange)
    assert execute(JOB, sites, quiet) == clean.result


@pytest.mark.parametrize(
    "reply",
    [
        b"\xff\xff",
        b"",
        pb.Reply(operation=3, opened={}).SerializeToString(),
        pb.Reply(operation=4, kept={}).SerializeToString(),
        pb.Reply(chunk=pb.Chunk(total=1 << 40, data=bytes(chunks.CHUNK_BYTES))).SerializeToString(),
        pb.Reply(chunk=pb.Chunk(total=1 << 30, data=b"x")).SerializeToString(),
    ],
    ids=["malformed", "empty", "old", "another kind", "oversized", "endless"],
)
def test_a_bad_reply_ends_the_job_and_names_the_site(files, reply):
    sites = InlineTransport({file.stem: Policy(file, "id", ["y"]) for file in files})
    with pytest.raises(ColonnadeError, match="site b sent a reply that is malformed"):
        execute(Rank(label="y"), Meddler(sites, 3, lambda requests, call: call(requests) | {"b": reply}), quiet)
    assert execute(Rank(label="y"), sites, quiet) == submit(files, Rank(label="y"))


def test_a_short_request_for_a_vast_reply_is_refused(files):
    recording = Recording(files, JOB)
    pairs = pb.Pairs(left_site=0, right_site=1, columns=bytes(8 * 500_000))
    for request in (
        pb.Request(operation=1000, redundancy={"batches": [pairs]}),
        pb.Request(operation=1001, score={"models": [{}] * 500_000}),
    ):
        reply = recording.inner.call({"a": request.SerializeToString()})["a"]
        assert "too much at once" in pb.Reply.FromString(reply).refusal
