"""A deployed site's record of every reply: one line of JSON each, on disk before the reply leaves."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protocol.host import storage

FILE = "audit.jsonl"
ROW_SETS = "training", "validation", "test"

DISCLOSES = {
    "greet": "a public key",
    "introduce": "secrets sealed to the other sites",
    "agree": "nothing",
    "locate": "the names of a stored model's sites",
    "open": "column names, row counts, and the form and keyed hashes of the IDs",
    "keep": "the sizes of the row sets, and a keyed digest of the labels. For the population, each nameless row's set",
    "settle_label": "whether the label has classes, and its mean or the shares of its frequent classes",
    "describe_label": "the label's rate on the rows that a partner knows, as masked sums, and whether two copies agree",
    "relevance": "mutual information with the label, at a site that holds it",
    "redundancy": "contingency tables, as shuffled bins",
    "leaks": "shares of the label's entropy",
    "tabulate": "tables against the label, as shuffled bins in order or renamed groups. For splines, the bins' means",
    "storage": "bytes for each row",
    "survey": "numbers of model columns, and whether a spline fits better",
    "screen": "which columns are winsorised or left out",
    "count_agreements": "roughly in how many rows two model columns agree, as masked keyed signs",
    "compare": "the number of rows in which two sites' model columns differ, as shuffled keyed hashes",
    "omit": "which model columns are left",
    "encode": "means, scales, knots, the names of frequent categories, and which columns separate the classes",
    "upload": "masked columns and targets, for cross products",
    "multiply": "cross products",
    "solve": "coefficients",
    "score": "histograms of scores, as masked parts",
    "weigh": "gradients, as masked parts",
    "store": "nothing",
    "recall": "for rows to score: their count, and the form and keyed hashes of the IDs",
    "predict": "its part of each row's score, masked, and the IDs, all sealed to the analyst",
    "close": "nothing",
    "chunk": "nothing: it acknowledges part of a long request",
    "refusal": "the reason",
}
"""What the reply to each kind of request holds."""


@dataclass(frozen=True)
class Record:
    time: str
    analyst: str
    job: str
    session: str
    """A fingerprint of the session key, once there is one."""
    operation: int
    kind: str
    columns: Sequence[str]
    bytes: int
    refusal: str
    sites: Sequence[str] = ()
    """For `greet`: the sites of the session."""
    rows: Mapping[str, int] = field(default_factory=dict)
    """For `keep`: how many of this site's rows the job uses, by row set."""

    @staticmethod
    def upgrade(plain: dict[str, Any]) -> None:
        """From format 1, which recorded neither."""
        plain.update(sites=[], rows={})


def append(folder: Path, record: Record) -> None:
    """Raises OSError unless the record is safely on disk."""
    line = storage.encode(record)
    with open(folder / FILE, "ab+", opener=storage.private) as file:
        # A crash or a full disk can cut a line short, and that must not spoil the next.
        torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write(b"\n" + line if torn else line)
        file.flush()
        os.fsync(file.fileno())


@dataclass
class Tally:
    """The replies that share a job, a kind or a column."""

    first: str
    last: str
    replies: int = 0
    bytes: int = 0
    analysts: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)
    jobs: set[str] = field(default_factory=set)

    def add(self, record: Record, kind: str) -> None:
        self.last = record.time
        self.replies += 1
        self.bytes += record.bytes
        self.analysts.add(record.analyst)
        self.kinds.add(kind)
        self.jobs.add(record.job)


@dataclass
class JobTally(Tally):
    """A job may have had several sessions. Its sites and rows are those of the last."""

    sites: Sequence[str] = ()
    rows: Mapping[str, int] = field(default_factory=dict)

    def add(self, record: Record, kind: str) -> None:
        super().add(record, kind)
        if record.sites:
            self.sites = record.sites
        if record.rows:
            self.rows = record.rows


@dataclass
class Summary:
    jobs: dict[str, JobTally] = field(default_factory=dict)
    kinds: dict[str, Tally] = field(default_factory=dict)
    columns: dict[str, Tally] = field(default_factory=dict)
    """A reply counts in full for each column that it is about. Refusals do not count."""
    refusals: list[Record] = field(default_factory=list)
    unreadable_lines: int = 0


def summarise(folder: Path, since: str = "", job: str | None = None, analyst: str | None = None) -> Summary:
    """`since` is the start of a time in ISO 8601, such as a date."""
    summary = Summary()
    for record in _read(folder / FILE):
        if record is None:
            summary.unreadable_lines += 1
        elif record.time >= since and job in (None, record.job) and analyst in (None, record.analyst):
            kind, columns = ("refusal", ()) if record.refusal else (record.kind, record.columns)
            if record.refusal:
                summary.refusals.append(record)
            summary.jobs.setdefault(record.job, JobTally(record.time, record.time)).add(record, kind)
            for group, keys in ((summary.kinds, [kind]), (summary.columns, columns)):
                for key in keys:
                    (group.get(key) or group.setdefault(key, Tally(record.time, record.time))).add(record, kind)
    return summary


def _read(path: Path) -> Iterator[Record | None]:
    if not path.exists():
        return
    with path.open("rb") as lines:
        yield from (storage.decode(line, Record, path) for line in lines)
