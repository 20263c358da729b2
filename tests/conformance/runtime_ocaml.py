"""OCaml 4 against its timing hooks, and OCaml 5 against Runtime_events."""
from functools import partial

from conformance.harness import WORKLOADS, Build
from conformance.stalls import assert_stalls_agree
from support import conda
from support.build import built
from support.processes import counts

# The compilers write objects beside their sources, so they are given copies.
COMPILE = 'cd "$(dirname "$0")" && cp -t . "$@" && {} -o "$0"'


def compiled(names, line):
    sources = [WORKLOADS / name for name in names]
    return built("churn", sources,
                 lambda output: ["sh", "-c", COMPILE.format(line), output, *sources])


def command_4(compiler, folder):
    return [compiled(["churn.ml", "ocaml4.ml", "ocaml_hooks.c", "timing.h"],
                     f"{compiler} churn.ml ocaml4.ml ocaml_hooks.c")]


def program_5(main):
    home = conda.environment("ocaml5", "ocaml=5.3")
    return compiled(["churn.ml", main],
                    f'PATH="{home}/bin:$PATH" OCAMLLIB="{home}/lib/ocaml" ocamlopt '
                    f"-I +runtime_events runtime_events.cmxa churn.ml {main}")


def command_5(domains, folder):
    program = program_5("ocaml5.ml")
    return ["env", f"OCAML_RUNTIME_EVENTS_DIR={folder}", "OCAMLRUNPARAM=e=18", program, domains]


def check_4(process, account):
    assert counts(process) == {"minor": account.details["minors"], "major": 1, "compaction": 1}
    assert_stalls_agree(process, account)


def check_5(process, account):
    minors = account.details["minors"]
    assert counts(process) == {"minor": minors, "major": account.pauses - minors}
    assert counts(process, "stall")["major slice"] > 0


BUILDS = [
    Build("ocaml-4.13", "ocaml", partial(command_4, "ocamlopt"), 60, check=check_4, bench=True),
    Build("ocaml-4.13-stripped", "ocaml", partial(command_4, "ocamlopt -ccopt -s"), 30,
          check=check_4),
    Build("ocaml-4.13-bytecode", "ocaml", partial(command_4, "ocamlc -custom"), 20, check=check_4),
    Build("ocaml-5.3", "ocaml", partial(command_5, 1), 60, check=check_5, wide=True, bench=True),
    Build("ocaml-5.3-domains", "ocaml", partial(command_5, 2), 20, check=check_5, wide=True),
]
