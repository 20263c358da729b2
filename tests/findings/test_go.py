"""Each sickness that Go can have is found, and its advice cures it."""
from findings.harness import PROGRAMS, Case, check, dice
from support.build import go_program


def test_a_live_heap_at_the_limit(run):
    held = dice("limit").randint(30, 60)
    check(run, Case("heap_at_limit", (go_program(PROGRAMS / "sick.go"),),
                    arguments=("churn", held, 100), env={"GOMEMLIMIT": f"{held + 4}MiB"}))
