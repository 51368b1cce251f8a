"""Run by the Python that has PySR: one fit for each line of JSON, so Julia starts only once."""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np

SECONDS = 10


def main() -> None:
    """Answers go to a file, since Julia writes to standard output."""
    pysr, is_warm = import_module("pysr"), False
    for line in sys.stdin:
        job = json.loads(line)
        model = pysr.PySRRegressor(
            binary_operators=["+", "-", "*", "/"],
            unary_operators=["square", "sqrt", "exp", "log", "sin", "cos"],
            niterations=10**6,
            timeout_in_seconds=SECONDS,
            early_stop_condition=1e-22 * float(np.var(job["y"])),
            maxsize=30,
            precision=64,
            procs=0,
            multithreading=False,
            deterministic=True,
            random_state=job["seed"],
            temp_equation_file=True,
            update=False,
            progress=False,
            verbosity=0,
        )
        for _ in range(1 if is_warm else 2):  # The first fit compiles.
            start = time.process_time()
            model.fit(np.array(job["X"]), np.array(job["y"]))
        is_warm, seconds = True, time.process_time() - start
        front = model.equations_
        picks = [model.get_best()["sympy_format"], front["sympy_format"].iloc[-1]]
        answer = {
            "formulas": list(map(str, picks)),
            "seconds": seconds,
            "version": pysr.__version__,
        }
        Path(job["answer"]).write_text(json.dumps(answer))
        os.set_blocking(sys.stdin.fileno(), True)  # Julia unsets it, which would end this loop.
        print("\nanswered", flush=True)


if __name__ == "__main__":
    main()
