"""Collects as many times as the file $FILE.ask says, and counts in $FILE.said. 0 makes it crash."""
import gc
import os
import time

gc.disable()
ask, said = (os.environ["FILE"] + ending for ending in (".ask", ".said"))
while True:
    time.sleep(0.5)
    if not os.path.exists(ask):
        continue
    with open(ask) as file:
        times = int(file.read())
    os.unlink(ask)
    if not times:
        os._exit(1)
    for _ in range(times):
        gc.collect()
    with open(said, "w") as file:
        print(sum(generation["collections"] for generation in gc.get_stats()), file=file)
