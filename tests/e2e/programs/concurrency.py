"""Uses threads, asyncio, multiprocessing and subprocess. The output order is nondeterministic."""

import asyncio
import multiprocessing
import random
import subprocess
import threading
import time


def sleep_and_return(seconds):
    time.sleep(seconds)
    return seconds


async def sleep_concurrently():
    await asyncio.gather(*(asyncio.sleep(seconds) for seconds in (10, 20, 30)))


start = time.time()
threads = [threading.Thread(target=lambda n=n: print(sleep_and_return(5), n)) for n in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
asyncio.run(sleep_concurrently())
with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(sleep_and_return, [15, 15, 15], chunksize=1)
subprocess.run(["env", "-i", "sleep", "10"], check=True)
print(random.random(), hash("text"))
print(round(time.time() - start), "s")
