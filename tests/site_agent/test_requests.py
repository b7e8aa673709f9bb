"""How a site handles repeated, senseless, failing and very long requests."""

import pytest

from colonnade import ColonnadeError, Rank, Run, Train
from coordinator.api.progress import quiet
from coordinator.execute import execute
from protocol import messages_pb2 as pb
from protocol.transport import chunks
from site_agent.rows import alignment
from tests.support.agents import site_with
from tests.support.cases import deal, mixed_table, submit
from tests.support.recording import Recording


def test_a_repeated_request_gets_the_same_bytes_and_an_old_number_nothing_new():
    recording = Recording(deal(mixed_table(0), 2), Train(label="y"))
    last = recording.exchanges[-1]

    def ask(request):
        return pb.Reply.FromString(recording.inner.call({"s0": request.SerializeToString()})["s0"])

    assert ask(last.requests["s0"]) == last.replies["s0"]
    last.requests["s0"].store.targets[0].intercept += 1
    assert "is past" in ask(last.requests["s0"]).refusal
    assert "is past" in ask(recording.of("score")[0].requests["s0"]).refusal
    for kind in ("keep", "open", "settle_label", "weigh"):
        request = recording.of(kind)[0].requests["s0"]
        request.operation = last.requests["s0"].operation = last.requests["s0"].operation + 1
        assert ask(request).refusal


@pytest.mark.parametrize(
    "request_bytes", [b"", b"\xff\xff\xff", pb.Request(operation=1, multiply={}).SerializeToString()]
)
def test_a_senseless_request_is_refused_and_the_site_carries_on(request_bytes):
    site = site_with()
    assert pb.Reply.FromString(site.call({"a": request_bytes})["a"]).refusal
    assert execute(Rank(label="y"), site, quiet).ranking


def test_an_unexpected_error_at_a_site_does_not_carry_its_text_out(monkeypatch):
    monkeypatch.setattr(alignment, "labelled", lambda *arguments: float("Ada's salary"))
    with pytest.raises(ColonnadeError, match="ValueError") as error:
        execute(Rank(label="y"), site_with(), quiet)
    assert "salary" not in str(error.value)


def test_long_messages_travel_in_bounded_chunks_with_the_same_result(monkeypatch):
    files = deal(mixed_table(0), 2)
    whole = submit(files, Run(label="y"))
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3000)
    recording = Recording(files, Run(label="y"))
    assert recording.result == whole
    assert recording.of("chunk")
    sizes = [m.ByteSize() for e in recording.exchanges for m in (*e.requests.values(), *e.replies.values())]
    assert max(sizes) < 3050
