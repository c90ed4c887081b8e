"""Puts the static binary into the wheel, and tags the wheel with its platform.

GOOS and GOARCH choose another platform, MERCER_BINARY names a binary that is built already,
and MERCER_VERSION is the version of a release.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The binary needs no C library, so one wheel serves glibc and musl.
PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


def release() -> str:
    return os.environ.get("MERCER_VERSION", "0.dev0")


class BinaryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        clone = Path(self.root).resolve().parent
        if not shutil.which("go") or not (clone / "go.mod").exists():
            raise RuntimeError(
                "building mercer-kernels needs Go and a whole clone of mercer; a released wheel needs neither"
            )

        def go(*arguments: str) -> str:
            return subprocess.check_output(
                ["go", *arguments], cwd=clone, env=os.environ | {"CGO_ENABLED": "0"}, text=True
            )

        platform = "/".join(go("env", "GOOS", "GOARCH").split())
        if platform not in PLATFORMS:
            raise RuntimeError(f"there is no wheel for {platform}, only for {', '.join(PLATFORMS)}")
        name = "mercer.exe" if platform.startswith("windows") else "mercer"
        self.scratch = tempfile.TemporaryDirectory()
        binary = os.environ.get("MERCER_BINARY")
        if not binary:
            binary = str(Path(self.scratch.name, name))
            go("build", "-ldflags=-s -w", "-o", binary, "./cmd/mercer")

        build_data.update(pure_python=False, tag=f"py3-none-{PLATFORMS[platform]}")
        # An editable install reads the package from the clone, so the binary goes there.
        if version == "editable":
            shutil.copy(binary, Path(self.root, "src/mercer", name))
        else:
            build_data["force_include"][binary] = f"mercer/{name}"
        for notice in (clone / "LICENSE", clone / "build/NOTICES.txt"):
            if notice.exists():
                build_data["extra_metadata"][str(notice)] = notice.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
