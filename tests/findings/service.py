"""One service in four languages, which can be given each sickness.

It holds KEPT objects for good. Each of its RATE requests a second makes BASKET more, which last for
LINGER requests. Unless it is CURED, it also has a FAULT, by AMOUNT:

explicit    every AMOUNT requests it collects
leak        each request keeps AMOUNT objects
buffers     each takes AMOUNT bytes outside the heap
arrays      each makes an array of AMOUNT bytes
finalizers  each leaves objects for their finalizers to close
scattered   what it holds is slow to mark
cycles      each leaves AMOUNT cycles of references
"""
import pytest

from findings.harness import Case


def gc_cpu(process):
    """Of each second. The rate of requests is fixed, and a busy host can only lower it."""
    return process["cost"]["gc_cpu_ns"] / process["observed_ns"]


def case(kind, program, script=(), *, kept=0, rate=100, basket=100, linger=1, fault="", amount=0,
         env=None, cost=gc_cpu, **options):
    knobs = dict(KEPT=kept, RATE=rate, BASKET=basket, LINGER=linger, AMOUNT=amount)
    return Case(kind, tuple(program), arguments=tuple(script), cost=cost, is_favoured=True,
                **options,
                env={**{name: int(value) for name, value in knobs.items()}, "FAULT": fault,
                     **(env or {})})


def wide(*versions):
    return [pytest.param(version, marks=pytest.mark.wide) for version in versions]
