"""FB-KRLS against its textbook form, and the engine's bank: python -m tests.benchmarks.kernel_filter

Each figure is CPU time for one forecast and one update on one core, with the budget full and the
refactorisations included. The contenders take turns on the same stretches of data.
"""

import os
import subprocess
import sys
import time

import numpy as np

from edgecast.models.fbkrls import FBKRLS, FBKRLSBank
from tests.support.command import ROOT
from tests.support.textbook import TextbookFBKRLS, flows

# Without the raised thresholds glibc maps fresh pages for each of the textbook's temporaries.
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}
TARGETS = {300: 15, 90: 3}
STEPS, TURN = 4000, 500


def microseconds(models, pairs, warm_up):
    spent = np.zeros(len(models))
    for first in range(0, len(pairs), TURN):
        for index, model in enumerate(models):
            began = time.process_time()
            for x, y in pairs[first : first + TURN]:
                model.predict(x)
                model.update(x, y)
            spent[index] += (time.process_time() - began) * (first >= warm_up)
    return spent / (len(pairs) - warm_up) * 1e6


def main():
    pairs = flows(TURN + STEPS)
    print("budget  label step  textbook µs  edgecast µs  ratio  target  difference")
    for budget, target in TARGETS.items():
        for label_step in (0.0, 0.1):
            models = [kind(budget, 0.5, 0.1, label_step) for kind in (TextbookFBKRLS, FBKRLS)]
            textbook, ours = microseconds(models, pairs, TURN)
            gap = max(abs(models[0].predict(x) - models[1].predict(x)) for x, _ in pairs[:100])
            print(
                f"{budget:6} {label_step:11} {textbook:12.0f} {ours:12.1f} {textbook / ours:6.1f} "
                f"{target:7} {gap:11.0e}"
            )

    print("\nmembers  budget  µs a step  µs a member  kB a member")
    for size, budget in [(12, 32), (48, 32), (48, 64), (1000, 32)]:
        random = np.random.default_rng(0)
        inputs = random.normal(size=(3 * TURN, size, 8))
        pairs = [(x, 0.3 * np.sin(x[:, 0]) + random.normal(size=size)) for x in inputs]
        bank = FBKRLSBank(size, 8, budget, 3.0, 3.0, half_life=150)
        (step,) = microseconds([bank], pairs, TURN)
        held = sum(array.nbytes for array in bank.state().values())
        print(f"{size:7} {budget:7} {step:10.0f} {step / size:12.1f} {held / size / 1000:12.1f}")


if __name__ == "__main__":
    if ENVIRONMENT.items() <= os.environ.items():
        main()
    else:
        again = [sys.executable, "-m", "tests.benchmarks.kernel_filter"]
        sys.exit(subprocess.call(again, cwd=ROOT, env=os.environ | ENVIRONMENT))
