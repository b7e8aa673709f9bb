"""The real keepalive times, which the tests of firewalls and frozen processes replace with short ones."""

import inspect

import pytest

from colonnade.deployed import serving
from protocol.transport import calls


@pytest.mark.parametrize("options", [calls.server_options, calls._client_options])
def test_each_end_pings_every_5_seconds_and_hangs_up_on_a_dead_link_within_25(options):
    given = dict(options())
    assert given["grpc.keepalive_time_ms"] == 5_000
    assert given["grpc.keepalive_timeout_ms"] == given["grpc.http2.ping_timeout_ms"] == 20_000


def test_the_coordinator_allows_pings_as_often_as_a_party_sends_them():
    allowed = dict(calls.server_options())["grpc.http2.min_ping_interval_without_data_ms"]
    assert allowed < dict(calls._client_options())["grpc.keepalive_time_ms"]


def test_by_default_a_job_waits_two_minutes_for_a_site_whose_link_is_cut():
    assert inspect.signature(serving.serve).parameters["wait"].default == 120
