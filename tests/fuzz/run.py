"""`make fuzz ARGS=SECONDS` runs atheris on each target, and leaves findings in build/fuzz."""

import contextlib
import io
import subprocess
import sys
from pathlib import Path

import atheris

with (
    atheris.instrument_imports(include=["throttlewatch"]),
    contextlib.redirect_stderr(io.StringIO()),
):
    from tests.fuzz.targets import SEEDS


def fuzz(target, seconds):
    corpus = Path("build/fuzz", target.__name__)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={corpus}-"]
    atheris.Setup(["fuzz", str(corpus), *options, "-verbosity=0", "-print_final_stats=1"], target)
    atheris.Fuzz()


def main(seconds="30", name=None):
    targets = {target.__name__: target for target in SEEDS}
    if name:
        fuzz(targets[name], seconds)
    failed = False
    for name in targets:  # atheris ends its process
        command = [sys.executable, "-m", "tests.fuzz.run", seconds, name]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        runs = result.stderr.partition("number_of_executed_units:")[2].split()[:1]
        failed |= bool(result.returncode)
        print(
            name,
            *runs,
            "runs",
            (result.stdout + result.stderr)[-2500:] if result.returncode else "",
        )
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
