"""Runtimes that execute a container command in the built image or in the checkout."""

import json
import shlex
from contextlib import contextmanager
from pathlib import Path

from testkit.commands import BEATENPATH
from tests.deployment.external_tools import TOOLS, run_tool
from tests.fault_injection.processes import ManagedProcess


class CheckoutRuntime:
    def create_process(self, arguments, environment, mounts, log):
        """Return an unstarted process. `mounts` maps container paths to (directory, read_only)."""

        def rewrite_path(text):
            for path, (directory, _) in mounts.items():
                if path != "/tmp" and (text + "/").startswith(path + "/"):
                    return str(directory) + text.removeprefix(path)
            return text

        variables = {name: rewrite_path(value) for name, value in environment.items()}
        return ManagedProcess([BEATENPATH, *map(rewrite_path, arguments)], variables, log)


class ImageRuntime:
    """Runs commands with the image's user, entry point and environment on a read-only root."""

    def __init__(self, root, config):
        self.root, self._config = root, config

    def create_process(self, arguments, environment, mounts, log):
        root, user = self.root, self._config["User"]
        steps = [["mount", "--bind", "-o", "ro", root, root]]
        steps += [["mount", "--rbind", path, f"{root}{path}"] for path in ("/dev", "/proc", "/sys")]
        for path, (directory, read_only) in mounts.items():
            Path(f"{root}{path}").mkdir(exist_ok=True)
            run_tool("chown", user, directory)
            steps.append(
                ["mount", "--bind", "-o", "ro" if read_only else "rw", directory, f"{root}{path}"]
            )
        variables = [*self._config["Env"], *map("=".join, environment.items())]
        command = ["env", "-i", *variables, *self._config["Entrypoint"], *arguments]
        steps.append(["exec", "chroot", f"--userspec={user}", root, *command])
        script = "\n".join(shlex.join(map(str, step)) for step in steps)
        # A private mount namespace releases the mounts when the process exits.
        return ManagedProcess(["unshare", "--mount", "sh", "-ec", script], {}, log)


def run_buildah(*arguments):
    images = TOOLS / "images"
    storage = "--root", images, "--runroot", images / "run", "--storage-driver", "vfs"
    return run_tool("buildah", *storage, *arguments).strip()


def is_built(name):
    return f"localhost/{name}" in run_buildah("images", "--format", "{{.Name}}").split()


@contextmanager
def mount_image(name):
    assert is_built(name), f"{name} is not built: run scripts/build_image.sh"
    container = run_buildah("from", "--pull-never", f"localhost/{name}")
    try:
        config = json.loads(run_buildah("inspect", container))["OCIv1"]["config"]
        yield ImageRuntime(Path(run_buildah("mount", container)), config)
    finally:
        run_buildah("rm", container)
