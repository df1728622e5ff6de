"""A relay on loopback that holds all bytes back, as a long network does.

    python3 -m bench.delay PORT TARGET_PORT ROUND_TRIP_SECONDS

It is a process of its own, since a thread would also wait for the broker's turn at the interpreter.
"""

import asyncio
import contextlib
import sys

BUFFER = 1 << 20


async def pass_on(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    def arrive(data: bytes) -> None:
        if not sink.is_closing():
            sink.write(data)

    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError):
        while data := await source.read(BUFFER):
            loop.call_later(delay, arrive, data)
    loop.call_later(delay, sink.close)


async def relay(port: int, target_port: int, round_trip: float) -> None:
    async def serve(asked: asyncio.StreamReader, answer: asyncio.StreamWriter) -> None:
        answered, ask = await asyncio.open_connection("127.0.0.1", target_port, limit=BUFFER)
        await asyncio.gather(pass_on(asked, ask, round_trip / 2),
                             pass_on(answered, answer, round_trip / 2))

    server = await asyncio.start_server(serve, "127.0.0.1", port, limit=BUFFER)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
