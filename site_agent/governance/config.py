"""The part of a site's policy that has no bearing on disclosure: its files, how they are parsed, and its workers."""

from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protocol.host import storage
from site_agent.reading.options import ParseOptions

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class SiteConfig:
    data: "Path | pa.Table"
    _: KW_ONLY
    parsing: ParseOptions = field(default_factory=ParseOptions)
    new_rows: Path | None = None
    """The table that stored models score. By default they score `data`."""
    state: Path | None = None
    """The folder for a deployed site's ledger and audit log. A simulated site keeps neither."""
    models: Path | None = None
    """The folder for stored models. Without it, no model is kept."""
    scratch: Path | None = None
    """The folder for large matrices, and for bins that later jobs reuse. Without it, they go in temporary files."""
    workers: int | None = None
    """The number of Ray actors to spread the ranking over."""
    cluster: str | None = None
    """The address of the Ray cluster for a deployed site's workers. Without it, the site starts a private Ray."""
    loaded: dict[str, Any] | None = field(default=None, compare=False)
    """A cache in which a simulated site keeps its table and its bins between jobs. A deployed site has none."""

    @property
    def edition(self) -> str:
        """A cache key that changes whenever a setting or the data file changes."""
        stamp = storage.stamp(self.data) if isinstance(self.data, Path) else ""
        return repr(replace(self, data=Path(), loaded=None)) + stamp
