"""Computes the cross products XᵀY of model columns that are at different sites.

The sites derive masks R, S and T from the session key. The site with X sends X+R and the correction (X+R)ᵀS+T. The site
with Y, which is later in the roster, sends Y+S and the correction RᵀY−T. The decoder subtracts both corrections from
(X+R)ᵀ(Y+S). It learns XᵀY over all training rows, and no sum over a subset of them.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from protocol import messages_pb2 as pb
from protocol.arrays import Floats, Ring, unpack
from protocol.crypto import ring
from protocol.crypto.keys import Key
from protocol.host.cores import on_every_core, slices

_CELLS_PER_UPLOAD = 1 << 18


@dataclass(frozen=True)
class Layout:
    """The shape of the pooled matrix, which no party holds. It has each site's model columns, in roster order.

    The targets come last. The site with the label encodes them as if they were one more site's columns.
    """

    rows: int
    widths: tuple[int, ...]
    targets: int = 0

    @property
    def parties(self) -> tuple[int, ...]:
        """The widths of the sites, and then of any targets."""
        return (*self.widths, self.targets) if self.targets else self.widths

    @property
    def chunks(self) -> list[slice]:
        return slices(self.rows, max(256, _CELLS_PER_UPLOAD // max(1, *self.parties)))

    def columns(self, site: int) -> slice:
        return slice(sum(self.parties[:site]), sum(self.parties[: site + 1]))

    def spans(self, columns: Collection[int]) -> Iterator[tuple[int, slice, slice]]:
        """For each site that has some of `columns`, yield the site and a contiguous range that covers them.

        The range is given twice: among the site's own columns, and among the pooled columns.
        """
        for site in range(len(self.widths)):
            block = self.columns(site)
            if own := [column - block.start for column in columns if block.start <= column < block.stop]:
                start, stop = min(own) // 2 * 2, max(own) + 1  # A mask stream can start at every second word.
                yield site, slice(start, stop), slice(block.start + start, block.start + stop)


class Encoder:
    """A site's encoder. Each row of the array `columns` is one standardised vector."""

    def __init__(self, key: Key, layout: Layout, site: int, columns: Floats, buffer: Ring) -> None:
        """`buffer` receives the masked columns, and must have one word for each cell of `columns`."""
        self.layout = layout
        self.site = site
        self._key = key
        self._chunks = layout.chunks
        width = len(columns)
        self.uploads = [
            buffer[rows.start * width : rows.stop * width].reshape(width, rows.stop - rows.start)
            for rows in self._chunks
        ]

        def upload(chunk: int) -> None:
            np.add(
                ring.quantise(columns[:, self._chunks[chunk]], layout.rows), self.mask(site, chunk), self.uploads[chunk]
            )

        on_every_core(upload, range(len(self._chunks)))

    def mask(self, site: int, chunk: int, span: slice = slice(None)) -> Ring:
        """Return one chunk of the mask for a site's columns: for all of them, or for one of the layout's `spans`."""
        rows = self._chunks[chunk].stop - self._chunks[chunk].start
        start, stop, _ = span.indices(self.layout.parties[site])
        return self._key.derive("columns", site, chunk).stream(np.uint64, stop - start, rows, block=start * rows // 2)

    def products(self) -> pb.Products:
        site, widths = self.site, self.layout.parties
        blocks = [self._correction_mask(other) for other in range(len(widths))]
        for chunk, masked in enumerate(self.uploads):
            plain = masked - self.mask(site, chunk)
            for other, block in enumerate(blocks):
                partner = plain if other == site else self.mask(other, chunk)
                block += ring.multiply(masked if other > site else plain, partner)
        return pb.Products(blocks=[block.tobytes() for block in blocks])

    def _correction_mask(self, other: int) -> Ring:
        """Return T for the earlier site of the two, −Tᵀ for the later, and zeros for a site's own block."""
        early, late = sorted((self.site, other))
        shape = self.layout.parties[early], self.layout.parties[late]
        if early == late:
            return np.zeros(shape, np.uint64)
        mask = self._key.derive("corrections", early, late).stream(np.uint64, *shape)
        return mask if self.site == early else -mask.T


def own_gram(products: pb.Products, layout: Layout, site: int) -> Floats:
    """Return XᵀX / rows for one site's own columns, which is sent without a mask."""
    width = layout.parties[site]
    return ring.mean_products(unpack(products.blocks[site], np.uint64, width, width))


class Decoder:
    """The coordinator's decoder."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._masked = {
            (early, late): np.zeros((layout.parties[early], layout.parties[late]), np.uint64)
            for early, late in combinations(range(len(layout.parties)), 2)
        }

    def add(self, rows: slice, uploads: Sequence[bytes]) -> list[Ring]:
        """Take in every site's upload for one chunk, and return them as arrays."""
        masked = [
            unpack(upload, np.uint64, width, rows.stop - rows.start)
            for upload, width in zip(uploads, self._layout.parties, strict=True)
        ]
        for (early, late), block in self._masked.items():
            block += ring.multiply(masked[early], masked[late])
        return masked

    def finish(self, products: Sequence[pb.Products]) -> Floats:
        """Return XᵀX / rows for the pooled columns X, which include any targets."""
        layout = self._layout
        gram = np.empty((sum(layout.parties),) * 2)
        for site, reply in enumerate(products):
            own = layout.columns(site)
            gram[own, own] = own_gram(reply, layout, site)
        for (early, late), masked in self._masked.items():
            first = unpack(products[early].blocks[late], np.uint64, *masked.shape)
            second = unpack(products[late].blocks[early], np.uint64, *masked.T.shape)
            block = ring.mean_products(masked - first - second.T)
            gram[layout.columns(early), layout.columns(late)] = block
            gram[layout.columns(late), layout.columns(early)] = block.T
        return gram
