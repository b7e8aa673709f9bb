"""Saves a ranking's progress on disk, so that a job that restarts need not repeat its picks.

The file holds only picks and mutual information: no key, and nothing with an entry for each row.
"""

import base64
import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from optimizer.information.ranking import Ranking
from protocol.host import storage

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Saved:
    subject: str
    """A hash of the sites' data versions and of the relevance, which must match for the ranking to resume."""
    picks: list[int]
    redundancy: list[int]
    unmeasured: str
    """`Ranking.unmeasured` as packed bits, in Base64."""


class Checkpoint:
    """Restores `ranking` from `path`, unless a site's data has changed since. Without a path it does nothing."""

    def __init__(self, path: Path | None, editions: bytes, ranking: Ranking) -> None:
        self._path, self._ranking = path, ranking
        self._subject = hashlib.sha256(editions + ranking.relevance.tobytes()).hexdigest()
        with suppress(FileNotFoundError, storage.StateError):
            if path and (saved := storage.load(path, _Saved)).subject == self._subject:
                shape = len(saved.picks), len(saved.redundancy)
                bits = np.unpackbits(np.frombuffer(base64.b64decode(saved.unmeasured), np.uint8), count=np.prod(shape))
                ranking.restore(saved.picks, np.array(saved.redundancy), bits.reshape(shape).view(bool))
                _log.info("Ranking resumes after pick %d", len(saved.picks))
        self._picks = len(ranking.picks)

    def save(self) -> None:
        """Write the checkpoint if there are new picks."""
        ranking = self._ranking
        if self._path and len(ranking.picks) > self._picks:
            self._picks = len(ranking.picks)
            bits = base64.b64encode(np.packbits(ranking.unmeasured[: self._picks]).data).decode()
            storage.save(self._path, _Saved(self._subject, ranking.picks, ranking.redundancy.tolist(), bits))
