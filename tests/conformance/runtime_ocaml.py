"""OCaml 4 against its timing hooks, and OCaml 5 against Runtime_events."""
from functools import partial

from conformance.harness import WORKLOADS, Build, assert_spans_agree, stderr_piped
from support import conda
from support.build import built
from support.processes import counts

# The compilers write objects beside their sources, so they are given copies.
COMPILE = 'cd "$(dirname "$0")" && cp -t . "$@" && {} -o "$0"'


def compiled(names, line):
    sources = [WORKLOADS / name for name in ("churn.ml", "ocaml_gaps.c", "timing.h", *names)]
    return built("churn", sources, lambda output: [
        "sh", "-c", COMPILE.format(f"{line} ocaml_gaps.c"), output, *sources])


def command_4(compiler, folder):
    return [compiled(["ocaml4.ml", "ocaml_hooks.c"],
                     f"{compiler} churn.ml ocaml4.ml ocaml_hooks.c")]


def program_5(main):
    home = conda.environment("ocaml5", "ocaml=5.3")
    return compiled([main],
                    f'PATH="{home}/bin:$PATH" OCAMLLIB="{home}/lib/ocaml" ocamlopt '
                    f"-I +runtime_events runtime_events.cmxa churn.ml {main}")


def command_5(domains, folder, log=0):
    program = program_5("ocaml5.ml")
    return ["env", f"OCAML_RUNTIME_EVENTS_DIR={folder}", f"OCAMLRUNPARAM=e=18,v={log}", program,
            domains]


def check_4(process, account):
    assert counts(process) == {"minor": account.details["minors"], "major": 1, "compaction": 1}
    assert_spans_agree(process, "stall", account.details["stalls_ns"])


def check_5(process, account):
    minors = account.details["minors"]
    assert counts(process) == {"minor": minors, "major": account.pauses - minors}
    assert counts(process, "stall")["major slice"] > 0


def build_4(name, compiler, rounds, **options):
    return Build(f"ocaml-4.13{name}", "ocaml", partial(command_4, compiler), rounds, check=check_4,
                 **options)


def build_5(name, domains, rounds, **options):
    return Build(f"ocaml-5.3{name}", "ocaml", partial(command_5, domains), rounds, check=check_5,
                 wide=True, **options)


BUILDS = [
    build_4("", "ocamlopt", 30, bench=True, piped=stderr_piped(
        lambda folder: ["env", "OCAMLRUNPARAM=v=0x42", *command_4("ocamlopt", folder)])),
    build_4("-stripped", "ocamlopt -ccopt -s", 10),
    build_4("-bytecode", "ocamlc -custom", 6),
    build_5("", 1, 30, bench=True, piped=stderr_piped(partial(command_5, 1, log=0x42))),
    build_5("-domains", 2, 10),
]
