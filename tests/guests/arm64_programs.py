"""Programs for the arm64 guest, which has no Go, C++ or javac, and Go's pacer by DWARF."""
import json
import re
import shutil
import subprocess

from conformance.harness import WORKLOADS
from conformance.runtime_go import VERSIONS, compiled
from guests.machines import arm64_root
from support.build import c_program, java_classes
from support.paths import ROOT

FOLDER = ROOT / "build/arm64/programs"
FIELDS = ["heapLive", "assistTime", "dedicatedMarkTime", "fractionalMarkTime", "idleMarkTime"]


def pacer_offsets(program):
    text = subprocess.check_output(["readelf", "--debug-dump=info", "--dwarf-depth=3", program],
                                   text=True, errors="replace", stderr=subprocess.DEVNULL)
    members = text[re.search(r"structure_type\)\n.*: runtime\.gcControllerState\n", text).end():]
    return [int(re.search(rf": {field}\n.*data_member_location: (\d+)", members)[1])
            for field in FIELDS]


def prepare():
    for version in VERSIONS:
        (folder := FOLDER / version).mkdir(parents=True, exist_ok=True)
        for source in ("churn.go", "stacks.go"):
            built = compiled(version, [WORKLOADS / source], has_c=False, settings=["GOARCH=arm64"])
            subprocess.check_call(["aarch64-linux-gnu-strip", "-o", folder / built.name, built])
        (folder / "offsets").write_text(json.dumps(pacer_offsets(built)))
    for flag in ("-fno-omit-frame-pointer", "-fomit-frame-pointer"):
        shutil.copy(c_program(
            "callers.cc", "-no-pie", "-g", "-gdwarf-4", "-fno-exceptions", flag,
            compiler=f"clang --target=aarch64-linux-gnu --sysroot={arm64_root()}"),
            FOLDER / f"callers{flag}")


def prepare_classes():
    for source in (WORKLOADS / "Churn.java", "Callers.java"):
        shutil.copytree(java_classes(source, 8 if source == "Callers.java" else 17),
                        FOLDER / "classes", dirs_exist_ok=True)
