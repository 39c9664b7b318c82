"""Builds the README's example outside the checkout, in each way that docs/install.md describes.

FetchContent compiles the whole library anew, so that test runs only if WEFT_TEST_REBUILD is set.
"""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import BUILD, ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def call(*command, **options):
    result = subprocess.run(
        [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if result.returncode != 0:
        raise AssertionError(f"{command} failed:\n{result.stdout}")
    return result.stdout


def needs(*programs):
    return unittest.skipUnless(all(map(shutil.which, programs)), f"it needs {' and '.join(programs)}")


class Package(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="weft user ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.project, self.fetching = blocks("docs/install.md", "cmake")[:2]

    def configure(self, name, project, *flags):
        source = self.folder / name
        source.mkdir()
        (source / "CMakeLists.txt").write_text(project)
        (source / "model.cc").write_text(blocks("README.md", "cpp")[0])
        call("cmake", "-S", source, "-B", source / "build", *flags)
        return source / "build"

    def assert_example_trains(self, build):
        call("cmake", "--build", build, "--parallel", os.cpu_count())
        losses = [float(line.split()[-1]) for line in call(build / "model").splitlines()]
        self.assertLess(losses[-1], losses[0] / 10)
        self.assertNotRegex(call("ldd", build / "model"), "libcu|libnv|clblast|libmpi|protobuf|not found")

    def assert_serves(self, prefix, *flags):
        self.assert_example_trains(self.configure("installed", self.project, f"-DCMAKE_PREFIX_PATH={prefix}", *flags))

    def test_an_installed_tree_that_has_been_moved(self):
        call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        prefix = (self.folder / "first").rename(self.folder / "second")
        self.assert_serves(prefix)
        self.assertIn("cpu", call(prefix / "bin/weft", "devices"))
        self.assertFalse((prefix / "include/weft/core/graph/node.h").exists())
        for file in prefix.rglob("*.cmake"):
            self.assertNotIn(str(ROOT), file.read_text())
        with self.assertRaisesRegex(AssertionError, 'without the component "absent"'):
            asking = self.project.replace("REQUIRED", "REQUIRED COMPONENTS absent")
            self.configure("asking", asking, f"-DCMAKE_PREFIX_PATH={prefix}")

    @needs("dpkg-shlibdeps", "file")
    def test_the_debian_package(self):
        call("cpack", "--config", BUILD / "CPackConfig.cmake", cwd=self.folder)
        [package] = self.folder.glob("libweft-dev_*.deb")
        depends = call("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libspdlog", depends)
        self.assertNotRegex(depends, "cuda|nvidia|clblast|mpi")
        call("dpkg-deb", "--extract", package, self.folder / "root")
        self.assert_serves(self.folder / "root/usr")

    def test_no_symbol_can_collide_with_a_users_eigen(self):
        [library] = [path for path in BUILD.glob("libweft.*") if path.suffix in (".a", ".so")]
        symbols = call("nm", "--demangle", "--extern-only", library)
        self.assertIn("weft::compile", symbols)
        self.assertNotRegex(symbols, r"\bEigen::")

    def repository_of_working_tree(self):
        repository = self.folder / "weft"
        for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
            if (ROOT / name).exists():
                (repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, repository / name)
        call("git", "init", "--initial-branch=main", cwd=repository)
        call("git", "add", ".", cwd=repository)
        call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=repository)
        return repository

    @unittest.skipUnless(os.environ.get("WEFT_TEST_REBUILD"), "WEFT_TEST_REBUILD is not set")
    @needs("git", "clang++")
    def test_fetching_a_shared_library_for_the_cpu_alone_with_clang(self):
        build = self.configure(
            "fetching",
            re.sub(r"find_package.*\n", self.fetching, self.project),
            f"-DWEFT_URL={self.repository_of_working_tree().as_uri()}",
            "-DCMAKE_CXX_COMPILER=clang++",
            "-DBUILD_SHARED_LIBS=ON",
            "-DWEFT_INSTALL=ON",
            *(f"-DWEFT_WITH_{part}=OFF" for part in ("ONEDNN", "OPENCL", "CUDA", "ONNX", "MPI")),
        )
        self.assert_example_trains(build)
        self.assertNotRegex(call("ldd", build / "model"), "OpenCL|dnnl")

        prefix = self.folder / "prefix"
        call("cmake", "--install", build, "--prefix", prefix, "--strip")
        [library] = prefix.glob("lib*/libweft.so")
        print(f"the stripped library has {library.stat().st_size} bytes")
        self.assertLess(library.stat().st_size, 8_000_000)
        shutil.rmtree(build)
        self.assert_serves(prefix, *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("hwy", "spdlog", "OpenMP")))


if __name__ == "__main__":
    unittest.main()
