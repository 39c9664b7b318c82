"""Choosing a device, doing without one, the cache of kernels on disk, and the mixed_devices example."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import BUILD, run

REQUEST = json.dumps(
    {
        "id": "a",
        "inputs": {"x": {"dtype": "float32", "shape": [2], "data": [1, -2]}},
        "nodes": [{"op": "neg", "inputs": ["x"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
)
STAND_IN = BUILD / "cuda-stand-in"


def environment(**variables):
    return {**os.environ, "WEFT_KERNEL_CACHE": "", **{name: str(value) for name, value in variables.items()}}


def evaluate(*flags, **variables):
    return run("weft", "eval", *flags, stdin=REQUEST, env=environment(**variables))


def needs(backend):
    is_built = run("weft", "kernels", "--backend", backend).returncode == 0
    return unittest.skipUnless(is_built, f"this build has no backend {backend}")


class DeviceTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_answers(self, result):
        self.assertEqual(json.loads(result.stdout)["outputs"]["y"]["data"], [-1, 2], result.stderr)

    def assert_refuses(self, result, text):
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn(text, result.stderr)


class WithoutDevices(DeviceTest):
    def test_a_program_needs_no_library_of_a_device_to_start(self):
        needed = subprocess.check_output(["ldd", BUILD / "bin" / "weft"], text=True)
        self.assertIn("libc.so", needed)
        self.assertNotRegex(needed, "libcu|libnv|clblast|pocl")
        self.assert_answers(evaluate(OCL_ICD_VENDORS=self.folder, CUDA_VISIBLE_DEVICES=""))

    @needs("xpu")
    def test_no_opencl_device(self):
        self.assert_refuses(evaluate("--backend", "xpu", OCL_ICD_VENDORS=self.folder), "there is no OpenCL device")

    @needs("cuda")
    def test_no_gpu(self):
        self.assert_refuses(evaluate("--backend", "cuda", CUDA_VISIBLE_DEVICES=""), "there is no GPU")

    @needs("cuda")
    def test_compiling_needs_no_gpu(self):
        result = evaluate("--backend", "cuda", "--compile-only", WEFT_KERNEL_CACHE=self.folder)
        self.assertEqual(json.loads(result.stdout), {"id": "a", "cubins": 1})
        [kept] = self.folder.iterdir()
        self.assertRegex(kept.read_bytes(), rb"(?s)sm_90.*\n\x7fELF")
        self.assert_refuses(evaluate("--compile-only"), "needs --backend cuda")

    @needs("cuda")
    def test_nvrtc_finds_its_builtins_off_the_loaders_path(self):
        weft = BUILD / "bin" / "weft"
        loader = re.search(r"^\s*(/\S*/ld-\S+)", subprocess.check_output(["ldd", weft], text=True), re.MULTILINE)[1]
        command = [loader, "--inhibit-cache", weft, "eval", "--backend", "cuda", "--compile-only"]
        variables = environment(LD_LIBRARY_PATH="")
        answer = subprocess.check_output(command, input=REQUEST, env=variables, text=True)
        self.assertEqual(json.loads(answer), {"id": "a", "cubins": 1})

    @unittest.skipUnless(STAND_IN.exists(), "this build has no stand-in for CUDA")
    def test_a_driver_that_is_older_than_nvrtc(self):
        result = evaluate("--backend", "cuda", LD_LIBRARY_PATH=STAND_IN, WEFT_STAND_IN_IS_OLD=1)
        self.assertIn("the driver serves CUDA 12.4, but NVRTC is of CUDA 13", result.stdout + result.stderr)


@needs("xpu")
class OpenCl(DeviceTest):
    def test_a_device_is_picked_by_number_or_by_name(self):
        number, name = re.search(r"^xpu: (\d+:\d+) (\S+)", run("weft", "devices").stdout, re.MULTILINE).groups()
        self.assert_answers(evaluate("--backend", "xpu", WEFT_XPU_DEVICE=number))
        self.assert_answers(evaluate("--backend", "xpu", WEFT_XPU_DEVICE=name))
        for absent in ("0:99", "no such name"):
            self.assert_refuses(evaluate("--backend", "xpu", WEFT_XPU_DEVICE=absent), f"the devices are: {number}")

    def evaluate_keeping(self):
        self.assert_answers(evaluate("--backend", "xpu", WEFT_KERNEL_CACHE=self.folder))

    def test_a_kept_program_is_loaded_unless_it_is_damaged(self):
        self.evaluate_keeping()
        [kept] = self.folder.iterdir()
        first = kept.stat()
        self.evaluate_keeping()
        self.assertEqual(kept.stat().st_mtime_ns, first.st_mtime_ns)
        whole = kept.read_bytes()
        for damaged in (whole[:-100], whole[:-100] + bytes(range(100)), b""):
            kept.write_bytes(damaged)
            self.evaluate_keeping()
            self.assertNotEqual(kept.read_bytes(), damaged)

    def test_only_the_user_can_read_what_is_kept(self):
        self.addCleanup(os.umask, os.umask(0))
        variables = environment(XDG_CACHE_HOME=self.folder, POCL_CACHE_DIR=self.folder / "pocl")
        del variables["WEFT_KERNEL_CACHE"]
        default, chosen = self.folder / "weft" / "kernels", self.folder / "chosen"
        default.mkdir(parents=True)
        for folder, more in ((default, {}), (chosen, {"WEFT_KERNEL_CACHE": str(chosen)})):
            self.assert_answers(run("weft", "eval", "--backend", "xpu", stdin=REQUEST, env=variables | more))
            [kept] = folder.iterdir()
            self.assertEqual([path.stat().st_mode & 0o777 for path in (folder, kept)], [0o700, 0o600])

    def test_a_folder_that_others_can_write_is_not_used(self):
        self.folder.chmod(0o777)
        self.evaluate_keeping()
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_program_that_others_could_have_written_is_replaced(self):
        self.evaluate_keeping()
        [kept] = self.folder.iterdir()
        changes = [lambda: kept.chmod(0o666), lambda: kept.symlink_to(kept.rename(self.folder / "elsewhere"))]
        if os.geteuid() == 0:
            changes.append(lambda: os.chown(kept, 1, 1))
        for change in changes:
            change()
            self.evaluate_keeping()
            self.assertEqual((kept.lstat().st_mode, kept.lstat().st_uid), (0o100600, os.geteuid()))

    def test_the_oldest_programs_make_room(self):
        for age, name in enumerate(["new.weft-kernels", "old.weft-kernels", "notes"]):
            with open(self.folder / name, "wb") as file:
                file.truncate(200 << 20)
            os.utime(self.folder / name, (1000 - age, 1000 - age))
        self.evaluate_keeping()
        others = {path.name for path in self.folder.iterdir() if not path.name.startswith("xpu-")}
        self.assertEqual(others, {"new.weft-kernels", "notes"})

    def test_a_cache_that_cannot_be_written_is_no_error(self):
        (self.folder / "file").touch()
        self.assert_answers(evaluate("--backend", "xpu", WEFT_KERNEL_CACHE=self.folder / "file" / "kernels"))


@needs("onednn")
class MixedDevices(unittest.TestCase):
    def train(self, device, **variables):
        result = run("mixed_devices", "--device", device, "--steps", 100, env=environment(**variables))
        self.assertEqual(result.returncode, 0, result.stderr)
        for kernel in (
            "conv2d, onednn",
            f"upload, {device}",
            f"linear, {device}",
            f"download, {device}",
            "fused_with_checks, cpu",
        ):
            self.assertIn(f"# ({kernel},", result.stdout)
        self.assertGreater(float(re.search(r"test accuracy: (.*)", result.stdout)[1]), 0.7)
        return result

    @needs("xpu")
    def test_on_xpu(self):
        self.train("xpu")

    @unittest.skipUnless(STAND_IN.exists(), "this build has no stand-in for CUDA")
    def test_cuda_records_the_work_between_two_waits_as_one_graph(self):
        log = self.train("cuda", LD_LIBRARY_PATH=STAND_IN, WEFT_LOG="debug").stderr
        self.assertEqual(log.count("cuda recorded a graph"), 3)  # Forward, backward and the updates.
        self.assertNotIn("kernel by kernel", log)


if __name__ == "__main__":
    unittest.main()
