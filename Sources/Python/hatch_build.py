"""Builds the library with the project's CMakeLists.txt, and puts it in the wheel."""

import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        build = Path(self.scratch.name)
        subprocess.run(["cmake", "-S", Path(self.root).parents[1], "-B", build], check=True)
        subprocess.run(["cmake", "--build", build, "--target", "oprun"], check=True)

        library = (build / "liboprun.so").resolve()
        build_data["force_include"][str(library)] = "oprun/liboprun.so"
        # Through ctypes, one wheel serves every version of Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
