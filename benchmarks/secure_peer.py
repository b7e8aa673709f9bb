"""One MPyC party, which times a contingency table and a cross product of secret-shared columns."""

import sys
import time

import numpy as np
from mpyc.runtime import mpc


async def main(rows: int) -> None:
    await mpc.start()
    random, whole = np.random.default_rng(mpc.pid), mpc.SecInt(64)
    for own in (np.eye(16, dtype=int)[random.integers(16, size=rows)], random.integers(-1000, 1000, size=(rows, 20))):
        start = time.perf_counter()
        left, right = mpc.input(whole.array(own), senders=[0, 1])
        await mpc.output(left.T @ right)
        print(time.perf_counter() - start)
    await mpc.shutdown()


if __name__ == "__main__":
    mpc.run(main(int(sys.argv[1])))
