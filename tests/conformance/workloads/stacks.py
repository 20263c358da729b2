"""Collects in many places. Each line of input is a call of one of these functions.

The answer is a JSON list of what was noted: [name of the collection, stack], by `traceback`.
"""
import contextlib
import functools
import gc
import json
import os
import random
import sys
import threading
import traceback

with contextlib.suppress(ImportError):
    import ctypes

noted = []


def own_stack(frame):
    return [[getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename,
             line] for frame, line in traceback.walk_stack(frame)]


def note(phase, info):
    if phase == "start":
        noted.append([f"generation {info['generation']}", own_stack(sys._getframe(1))])


def plain(rest):
    return rest[0](rest[1:]) if rest else gc.collect(0)


def größe(rest):
    return plain(
        rest)


def 割り当て(rest):
    return [plain(rest) for _ in range(1)]


def 𠮷(rest):
    def steps():
        yield
        yield plain(rest)
    return list(steps())


class Shape:
    def __init__(self, rest):
        try:
            raise KeyError
        except KeyError:
            plain(rest)

    @classmethod
    def through_c(cls, rest):
        return sorted([rest], key=functools.partial(plain))


def awaiting(rest):
    async def inner():
        plain(rest)

    async def outer():
        await inner()
    return list(outer().__await__())


def compiled(name, file, before=0, statements=0):
    """The next one often gets its addresses, once this is freed."""
    source = "\n" * before + f"def {name}(rest):\n" + " x = rest, 1\n" * statements
    scope = {"plain": plain}
    exec(compile(source + "\n" * (before % 3) + " plain(rest)", file, "exec"), scope)
    return scope.pop(name)


class Text(str):
    pass


def wander(count):
    links = [plain, größe, 割り当て, 𠮷, Shape, Shape.through_c, awaiting,
             compiled("long", "/ü/long.py", 300, 3000), compiled("odd", "/tmp/文書/😀.py")]
    links[-1].__code__ = links[-1].__code__.replace(co_filename=Text("/tmp/文書/😀.py"))
    chance = random.Random(1)
    paths = [chance.choices(links, k=chance.randrange(1, 6)) for _ in range(150)]

    def work():
        for _ in range(count // 2):
            plain(chance.choice(paths))
    work()
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def replace_code(count):
    for number in range(count):
        compiled(f"made{number // 4:03}", f"/made/{number // 2:03}.py", number % 2 * 3)([])
        compiled("same", f"/made/{number:03}.py")([])
        compiled("same", "/made/same.py", number)([])
        compiled(f"outer{number:03}", "/made/outer.py")([plain] * 12)


def rings(count):
    made = [[] for _ in range(count)]
    for ring in made:
        ring.append(ring)


def often(count):
    rings(count)


def seldom(count):
    rings(count)


def allocate(rounds):
    gc.set_threshold(700, 5, 5)
    gc.enable()
    for number in range(rounds):
        often(9000 + number % 97 * 30)
        seldom(3000 + number % 89 * 20)
    gc.disable()


def refuse_then_allocate():
    """Neither request collects, so neither may be taken for the start of the next collection."""
    try:
        gc.collect(7)
    except ValueError:
        pass
    if sys.version_info >= (3, 9):
        ctypes.pythonapi.PyGC_Collect()
    allocate(1)


def ask_from_c():
    gc.enable()
    ctypes.pythonapi.PyGC_Collect()
    gc.disable()


def descend(depth, count):
    """For a benchmark. Each frame is in another file than the one before."""
    def collect(rest):
        for _ in range(count):
            gc.collect(0)
    gc.callbacks.clear()
    plain([*(compiled(f"level{level}", f"/made/{level // 2}.py") for level in range(depth // 2)),
           collect])


def answer():
    print(json.dumps(noted), flush=True)
    noted.clear()


def vanish():
    compiled("last_words", "/made/last.py")([])
    answer()
    os._exit(0)


gc.disable()
gc.callbacks.append(note)
print("ready", flush=True)
for line in sys.stdin:
    eval(line)
    answer()
