"""Running a highspy model so that Ctrl-C stops it."""

from contextlib import suppress
from threading import Event, Thread
from typing import Any

import highspy

# An LP with no more entries ends within a fraction of a second.
_FEW_ENTRIES = 5_000
_POLL_SECONDS, _STOPPING_SECONDS = 0.1, 1.0


def run(highs: highspy.Highs) -> None:
    """`highs.run()`, which by itself would hold Ctrl-C back until it ends.

    After a `KeyboardInterrupt` the model must not be used again.
    """
    if _is_small_lp(highs):
        highs.run()
        return
    done, errors = Event(), []

    def work() -> None:
        try:
            highs.run()
        except BaseException as error:
            errors.append(error)
        finally:
            done.set()

    try:
        Thread(target=work, daemon=True).start()
        # On Windows a wait without an end is deaf to Ctrl-C.
        while not done.wait(_POLL_SECONDS):
            pass
    except BaseException:
        stop(highs)
        with suppress(KeyboardInterrupt):
            done.wait(_STOPPING_SECONDS)
        raise
    if errors:
        raise errors[0]


def stop(highs: highspy.Highs) -> None:
    """Ask a model that runs in another thread to stop. Until now, no callback slowed it down."""

    def interrupt(event: Any) -> None:
        event.interrupt()

    # Presolve has no callback, but reads the time limit as it goes.
    highs.setOptionValue("time_limit", 0.0)
    for callback in highs.callbacks:
        if callback.callback_type.name.endswith("Interrupt"):
            callback.subscribe(interrupt)


def _is_small_lp(highs: highspy.Highs) -> bool:
    if highs.getNumNz() > _FEW_ENTRIES or highs.getHessianNumNz():
        return False
    return not any(map(int, highs.getLp().integrality_))
