"""Requests to a test's own server on loopback, for a bounded time."""
import asyncio
import random
import time


async def get(port, path="/"):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
    answer = await reader.read()
    writer.close()
    assert answer.endswith(b"ok"), answer


def closed_loop(port, clients, seconds):
    """Each client asks again as soon as it has its answer."""
    async def client(end):
        while time.monotonic() < end:
            await get(port)

    async def everyone():
        await asyncio.gather(*(client(time.monotonic() + seconds) for _ in range(clients)))

    asyncio.run(everyone())


def open_loop(port, per_second, seconds):
    """Requests come at random, whatever the server does. Returns their latencies, in order."""
    async def timed():
        start_ns = time.monotonic_ns()
        await get(port)
        return time.monotonic_ns() - start_ns

    async def everyone():
        generator, requests = random.Random(1), []
        due = time.monotonic()
        for _ in range(int(per_second * seconds)):
            due += generator.expovariate(per_second)
            await asyncio.sleep(due - time.monotonic())
            requests.append(asyncio.create_task(timed()))
        return sorted(await asyncio.gather(*requests))

    return asyncio.run(everyone())
