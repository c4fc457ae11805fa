"""`python -m tests.released.record` wrote the files here, with release 3214898 installed.

They stand for what users have on disk, so never write them anew. Record a later release beside
them. With the argument `pickles`, it writes only those.
"""

import json
import lzma
import pickle
import shutil
import sys
import warnings

import joblib

import qpmaxsum as qm
from tests.released import cases, pickled, surface
from tests.released.cases import HERE


def write(name, entries):
    """One entry to a line."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in dict(entries).items())
    with (HERE / name).open("x", encoding="utf-8") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


def models():
    (HERE / "models").mkdir()
    for name, case in cases.MODELS.items():
        path = HERE / "models" / f"{name}.qpm"
        qm.save(cases.estimator(case).fit(*case[2]), path)
        yield name, cases.contents(qm.load(path), case[2])


def checkpoints():
    (HERE / "checkpoints").mkdir()
    for name, case in cases.CHECKPOINTS.items():
        whole = cases.estimator(case).fit(*case[2])
        stopped = cases.estimator(case, max_iter=max(2 * whole.n_iter_ // 3, 2))
        qm.io.fit_with_checkpoint(stopped, *case[2], HERE / "checkpoints" / f"{name}.checkpoint")
        bounds = {"stopped": stopped, "whole": whole}
        yield name, {key: [fit.lower_bound_, fit.objective_] for key, fit in bounds.items()}


def study():
    folder = HERE / "study"
    results = cases.study().run(folder, verbose=False)
    for made in set(folder.iterdir()) - {folder / "study.json", folder / "runs"}:
        shutil.rmtree(made) if made.is_dir() else made.unlink()
    return cases.plain({"table": results.table, "summary": results.summary()})


def pickles():
    """Each file holds an object, and in plain Python what the release read from it."""
    pickled.FOLDER.mkdir()
    for name, (made, read) in pickled.everything().items():
        content = made, read(pickle.loads(pickle.dumps(made)))
        # The oldest protocols make their objects in another way.
        dumped = pickle.dumps(content, protocol=1 if name == "subclass" else 4)
        (pickled.FOLDER / f"{name}.pickle.xz").write_bytes(lzma.compress(dumped))
        if name == "svm":
            joblib.dump(content, pickled.FOLDER / "svm.joblib.xz")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "the fit ended with status 'max_iter'")
    pickles()
    if sys.argv[1:] == ["pickles"]:
        sys.exit()
    write("names.json", surface.names())
    write("commands.json", surface.commands())
    write("models.json", models())
    write("checkpoints.json", checkpoints())
    write("study.json", study())
    write("attributes.json", {k: surface.attributes(v) for k, v in cases.objects().items()})
