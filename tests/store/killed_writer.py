"""Fault injection: kills a publish-and-prune process at each line that modifies the store.

Run as a script with a directory that contains the store "start" and the model file "new". It
creates one numbered copy of the store per kill point.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from beatenpath.city import City
from beatenpath.store.backends.local import LocalBackend
from beatenpath.store.model_store import ModelStore
from beatenpath.store.pruning import prune_versions
from beatenpath.store.publishing import publish
from beatenpath.store.serialisation import decode_model


def install_kill_tracer(kill_index):
    line_counter = itertools.count()

    def trace_line(frame, event, _):
        if frame.f_code not in (
            LocalBackend._replace_file.__code__,
            LocalBackend.delete_file.__code__,
        ):
            return None
        if event == "line" and next(line_counter) == kill_index:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace_line

    sys.settrace(trace_line)


def main(root):
    city = decode_model((root / "new").read_bytes(), City)
    for kill_index in itertools.count():
        store = ModelStore(shutil.copytree(root / "start", root / str(kill_index)))
        if (child_pid := os.fork()) == 0:
            install_kill_tracer(kill_index)
            publish(store, city)
            prune_versions(store, city.id, erase=True)
            os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(child_pid, 0)[1]):
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]))
