"""Every byte that the coordinator sees in a job."""

from dataclasses import dataclass

from google.protobuf.message import Message

from colonnade import Simulation
from protocol import messages_pb2 as pb


@dataclass
class Exchange:
    """One round trip: requests and replies by site."""

    requests: dict
    replies: dict

    @property
    def kind(self):
        return next(iter(self.requests.values())).WhichOneof("body")


class Recording:
    def __init__(self, files, job, **settings):
        self.exchanges, self.wire = [], bytearray()
        with Simulation(files, engine="inline", **settings) as simulation:
            self.inner, self.sites = simulation.transport, simulation.transport.sites
            simulation.transport = self
            self.result = simulation.submit(job)

    def call(self, requests):
        replies = self.inner.call(requests)
        self.wire += b"".join([*requests.values(), *replies.values()])
        asked = {site: pb.Request.FromString(data) for site, data in requests.items()}
        self.exchanges.append(Exchange(asked, {site: pb.Reply.FromString(data) for site, data in replies.items()}))
        return replies

    def of(self, kind):
        return [exchange for exchange in self.exchanges if exchange.kind == kind]


def byte_fields(value):
    """All the byte strings in a message, however deep."""
    if isinstance(value, bytes):
        yield value
    elif isinstance(value, Message):
        for _, field in value.ListFields():
            yield from byte_fields(field)
    elif not isinstance(value, str | int | float):
        for item in value.values() if hasattr(value, "values") else value:
            yield from byte_fields(item)
