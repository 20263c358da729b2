"""Runs a sick program, follows the advice as it is printed, and runs the program again.

A program prints "ready" once it has warmed up, and then works until it is killed. Its environment
has $CURED once the advice has named the code to change, and $STATEMENTS where the advice is code to
run at its start. $GCBPF_TEST_SEED chooses other sizes, rates, collectors and versions.
"""
import contextlib
import dataclasses
import os
import random
import re
from pathlib import Path
from typing import Callable, Optional

from support.kernel import Cgroup

SEED = int(os.environ.get("GCBPF_TEST_SEED", 1))
PROGRAMS = Path(__file__).parent / "programs"


def dice(name):
    """The random choices of one case."""
    return random.Random(f"{SEED} {name}")


def severity(process):
    """The largest share of time that GC takes."""
    cost, ns = process["cost"], process["observed_ns"]
    cpu = cost.get("gc_cpu_ns", 0) / max(ns, cost.get("process_cpu_ns", 0))
    return max(cost.get("paused_share", 0), cost["stalled_ns"] / ns, cpu)


def cpu_share(process):
    """GC's share of the process's CPU time, which a busy host hardly changes."""
    return process["cost"]["gc_cpu_ns"] / process["cost"]["process_cpu_ns"]


def throttled(process):
    return process["cost"].get("throttled_ns", 0) / process["observed_ns"]


def growth(process):
    heap = process.get("heap", {})
    return heap.get("growth_bytes_per_second", heap.get("growth_objects_per_second", 0))


@dataclasses.dataclass(frozen=True)
class Case:
    """The command is `program + flags + arguments`. Advised flags come last, so they win."""
    kind: Optional[str]
    program: tuple
    flags: tuple = ()
    arguments: tuple = ()
    env: dict = dataclasses.field(default_factory=dict)
    culprit: Optional[str] = None  # the code that the finding must name, if that is to be changed
    cost: Callable = severity
    seconds: float = 2
    options: tuple = ()  # of gcbpf
    cpus: Optional[float] = None  # the limits of its cgroup
    memory: Optional[int] = None
    is_favoured: bool = False  # over the host's other work; only for a program that paces itself


def settings_in(finding):
    return re.findall(r"`([^`]+)`", finding["advice"])


def following(case, finding):
    """The case, changed as the finding says."""
    if case.culprit:
        assert case.culprit in finding["summary"] + finding["advice"], finding
        return dataclasses.replace(case, env={**case.env, "CURED": "1"})
    flags, env, statements = list(case.flags), dict(case.env), []
    assert settings_in(finding), finding
    for setting in settings_in(finding):
        if setting.startswith("-"):
            flags += setting.split()
        elif re.match(r"\w+=", setting):
            env.update(word.split("=", 1) for word in setting.split())
        else:
            statements.append(setting)
    if statements:
        env["STATEMENTS"] = "\n".join(statements)
    return dataclasses.replace(case, flags=tuple(flags), env=env)


def watch(run, case):
    """The program's totals, as gcbpf's JSON has them."""
    with contextlib.ExitStack() as stack:
        cgroups = {}
        if case.cpus or case.is_favoured:
            cgroups["cpu"] = stack.enter_context(Cgroup("cpu"))
        if case.cpus:
            cgroups["cpu"].limit_cpu(case.cpus)
        if case.is_favoured:
            cgroups["cpu"].favour(100 if case.cpus else 20)
        if case.memory:
            cgroups["memory"] = stack.enter_context(Cgroup("memory"))
            cgroups["memory"].set("memory.limit_in_bytes", case.memory, "memory.max", case.memory)
        target = run.target(*case.program, *case.flags, *case.arguments,
                            env={**os.environ, **{k: str(v) for k, v in case.env.items()}},
                            preexec_fn=lambda: [each.add(os.getpid()) for each in cgroups.values()])
        tracer = run.gcbpf("-p", target.pid, "--json", "-d", case.seconds, *case.options).finish()
        assert target.poll() is None, "the program has died"
        target.kill()
        target.wait()
    return tracer.process


def kinds(process):
    return [finding["kind"] for finding in process["findings"]]


def account(process):
    keys = ("findings", "cost", "observed_ns", "heap", "settings", "cycles_by_name")
    return "\n".join(f"{key}: {process.get(key)}" for key in keys)


def check(run, case, follow=following):
    """Returns the totals before and after."""
    sick = watch(run, case)
    print(f"seed {SEED}: {case}\n{account(sick)}")
    assert kinds(sick)[:1] == [case.kind]
    cured = watch(run, follow(case, sick["findings"][0]))
    print(f"cured:\n{account(cured)}")
    assert case.kind not in kinds(cured)
    assert case.cost(cured) <= case.cost(sick) / 2
    return sick, cured


def raising_the_limit(case, finding):
    limit, now = re.search(r"CPU limit to ([\d.]+) \(now ([\d.]+)\)", finding["advice"]).groups()
    assert float(now) == case.cpus
    return dataclasses.replace(case, cpus=float(limit))


def check_fewer_threads(run, case):
    """The limit only adds to another finding here, since a small machine cannot far exceed it."""
    sick = watch(run, case)
    print(account(sick))
    cured = watch(run, following(case, sick["findings"][kinds(sick).index("cpu_limit")]))
    print(account(cured))
    assert "cpu_limit" not in kinds(cured) and throttled(cured) <= throttled(sick) / 2
