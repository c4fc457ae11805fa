"""Check bounds and claims of optimality on random problems and fits, against enumeration."""

import argparse
import os
import sys
from collections import Counter

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))

from benchmarks.soundness.watching import outcomes


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soundness", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--problems", type=int, default=100_000)
    parser.add_argument("--factors", type=int, default=20_000)
    parser.add_argument("--fits", type=int, default=2000)
    parser.add_argument("--kernels", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    arguments = parser.parse_args()
    faults = 0
    for kind in "fits", "kernels", "problems", "factors":
        numbers = range(arguments.first, arguments.first + getattr(arguments, kind))
        counts: Counter[tuple[str, str]] = Counter()
        for done, (number, outcome) in enumerate(outcomes(kind, arguments.seed, numbers), 1):
            counts[outcome.method, "FAULT" if outcome.fault else outcome.status] += 1
            if outcome.fault:
                faults += 1
                print(f"FAULT in {kind} {number}, {outcome.method}: {outcome.fault}", flush=True)
            if done % max(len(numbers) // 20, 100) == 0:
                print(f"{done:,} of {len(numbers):,} {kind}", file=sys.stderr, flush=True)
        print(f"{counts.total():,} {kind}, seed {arguments.seed}")
        for method in sorted({method for method, _ in counts}):
            own = [f"{n:,} {status}" for (name, status), n in counts.items() if name == method]
            print(f"  {method}: {', '.join(own)}", flush=True)
    print(f"{faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
