"""A TCP proxy on loopback that delays every byte, to simulate a long-distance link.

python -m benchmarks.delay PORT TARGET_PORT ROUND_TRIP_SECONDS
"""

import asyncio
import sys
from contextlib import suppress


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float) -> None:
    loop, in_flight = asyncio.get_running_loop(), asyncio.Queue[tuple[float, bytes]]()

    async def deliver() -> None:
        with suppress(ConnectionError):
            while True:
                due, data = await in_flight.get()
                await asyncio.sleep(due - loop.time())
                if not data:
                    break
                writer.write(data)
                await writer.drain()
        writer.close()

    delivering = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while data := await reader.read(1 << 22):
            in_flight.put_nowait((loop.time() + seconds, data))
    in_flight.put_nowait((loop.time() + seconds, b""))
    await delivering


async def main(port: int, target: int, round_trip: float) -> None:
    async def join(near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", target, limit=1 << 22)
        except ConnectionError:
            near_writer.close()
            return
        one_way = round_trip / 2
        await asyncio.gather(_relay(near_reader, far_writer, one_way), _relay(far_reader, near_writer, one_way))

    await (await asyncio.start_server(join, "127.0.0.1", port, limit=1 << 22)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
