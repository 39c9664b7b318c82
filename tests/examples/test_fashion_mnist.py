import gzip
import importlib.util
import random
import resource
import signal
import struct
import subprocess
import time
import unittest

from harness import ExampleTest
from programs import BUILD

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def idx(sizes, data):
    return struct.pack(f">{len(sizes) + 1}I", 0x800 + len(sizes), *sizes) + bytes(data)


def image(label):
    """A bright row, whose place is the label."""
    return bytes(255 if pixel // 28 == 2 * label else 0 for pixel in range(28 * 28))


def small_disk(on_overflow):
    """Past the limit, a write fails or the process is killed."""

    def limit():
        signal.signal(signal.SIGXFSZ, on_overflow)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    return limit


class FashionMnistTest(ExampleTest):
    program = "fashion_mnist"
    local = ["--data", "."]

    def setUp(self):
        """Class 9 is only in the one image past a whole batch. One test image in 130, the last, has a wrong label."""
        super().setUp()
        for part, shown in ("train", [k % 9 for k in range(128)] + [9]), ("t10k", [k % 10 for k in range(130)]):
            labels = shown if part == "train" else shown[:-1] + [0]
            self.write(f"{part}-images-idx3-ubyte", idx([len(shown), 28, 28], b"".join(map(image, shown))))
            self.write(f"{part}-labels-idx1-ubyte", idx([len(labels)], labels))

    def write(self, name, data):
        (self.folder / name).write_bytes(data)

    def read(self, name):
        return (self.folder / name).read_bytes()

    def checkpoint_of(self, *flags):
        self.output_of(*self.local, "--checkpoint", "whole", *flags)
        saved = self.read("whole")
        (self.folder / "whole").unlink()
        return saved

    def test_one_epoch_on_the_real_data(self):
        last = self.output_of("--epochs", 1).splitlines()[-1]
        self.assertRegex(last, r"^test accuracy: 0\.\d{4}$")
        self.assertGreater(float(last.split()[-1]), 0.82)

    def test_short_last_batches_count(self):
        lines = self.output_of(*self.local, "--epochs", 150).splitlines()
        self.assertEqual(len(lines), 151)
        self.assertIn(" 2/2, loss ", lines[0])
        self.assertEqual(lines[-1], f"test accuracy: {129 / 130:.4f}")

    def test_each_flag_changes_the_run(self):
        variants = [], ["--seed", 1], ["--epochs", 2], ["--model", "cnn"], ["--precision", "mixed"]
        saved = [self.checkpoint_of(*flags) for flags in variants]
        self.assertEqual(len(set(saved)), len(saved))
        self.assertEqual(saved[0], self.checkpoint_of("--seed", 0, "--epochs", 8, "--model", "mlp"))
        self.assertIn("test accuracy", self.output_of(*self.local, "--backend", "cpu"))

    def test_bad_flags_are_named(self):
        for flag, value in ("--model", "vit"), ("--epochs", "-1"), ("--seed", "x"), ("--backend", "abacus"):
            self.assert_refused([*self.local, flag, value], value)

    def test_gzipped_files_read_alike_whatever_their_names(self):
        plain = self.checkpoint_of("--epochs", 1)
        self.write(IMAGES + ".gz", gzip.compress(self.read(IMAGES)))
        (self.folder / IMAGES).unlink()
        self.write(LABELS, gzip.compress(self.read(LABELS)))
        (self.folder / "t10k-labels-idx1-ubyte").rename(self.folder / "t10k-labels-idx1-ubyte.gz")
        self.assertEqual(self.checkpoint_of("--epochs", 1), plain)

    def test_bad_files_are_named_with_the_remedy(self):
        self.assert_refused(["--data", "nowhere"], f"nowhere/{IMAGES}", "No such file", "dataset-fashion-mnist")
        images, packed = self.read(IMAGES), gzip.compress(self.read(IMAGES))
        for data, cause in [
            (b"", "cut short"),
            (images[:-1], "cut short"),
            (packed[: len(packed) // 2], "cut short"),
            (packed[:-3], "cut short"),
            (packed[:-8] + bytes(4) + packed[-4:], "damaged"),
            (images + b"\0", "more data"),
            (idx([2**32 - 1, 28, 28], bytes(9)), "cut short"),
            (idx([1, 32, 32], bytes(1024)), "not [28, 28]"),
            (b"<html>Not found</html>", "not an IDX file"),
        ]:
            with self.subTest(cause=cause, size=len(data)):
                self.write(IMAGES, data)
                self.assert_refused(self.local, IMAGES, cause, "dataset-fashion-mnist")
        self.write(IMAGES, images)
        self.write(LABELS, idx([129], [10] * 129))
        self.assert_refused(self.local, LABELS, "above 9")
        self.write(LABELS, idx([2], [1, 2]))
        self.assert_refused(self.local, "129 images, but 2 labels")

    def kill_after_an_epoch(self, flags, delay):
        """The second line of progress shows that a save has ended."""
        command = [BUILD / "bin" / self.program, *flags]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            epochs = (line for line in process.stdout if line.startswith("epoch"))
            next(epochs, None), next(epochs, None)
            time.sleep(delay)
            process.kill()
        return process.returncode == -signal.SIGKILL

    def test_killed_runs_end_with_the_bytes_of_an_unbroken_one(self):
        flags = [*self.local, "--epochs", "60", "--checkpoint", "broken"]
        moments = random.Random(0)
        self.assertTrue(self.kill_after_an_epoch(flags, 0))
        killed_while_saving = self.run_example(*flags, preexec_fn=small_disk(signal.SIG_DFL))
        self.assertEqual(killed_while_saving.returncode, -signal.SIGXFSZ)
        for _ in range(10):
            self.kill_after_an_epoch(flags, moments.uniform(0, 0.01))
        self.assertIn("resuming after epoch", self.output_of(*flags))
        self.assertEqual(self.read("broken"), self.checkpoint_of("--epochs", 60))
        self.assertEqual(list(self.folder.glob("broken?*")), [])

    def test_a_full_disk_leaves_the_old_checkpoint(self):
        flags = [*self.local, "--checkpoint", "saved"]
        self.output_of(*flags, "--epochs", 1)
        old = self.read("saved")
        self.assert_refused(flags, "cannot write saved", preexec_fn=small_disk(signal.SIG_IGN))
        self.assert_refused([*flags, "--model", "cnn"], "cannot load saved")
        self.assertEqual(self.read("saved"), old)

    @unittest.skipUnless(all(map(importlib.util.find_spec, ["torch", "safetensors"])), "needs torch and safetensors")
    def test_pytorch_loads_the_saved_model(self):
        import torch
        from safetensors.torch import load
        from torch.nn import Flatten, Linear, ReLU, Sequential

        model = Sequential(Flatten(), Linear(784, 256), ReLU(), Linear(256, 128), ReLU(), Linear(128, 10))
        saved = load(self.checkpoint_of("--epochs", 150))
        model.load_state_dict({name[6:]: tensor for name, tensor in saved.items() if name.startswith("model.")})
        images = torch.tensor([list(image(label)) for label in range(10)]) / 255
        self.assertEqual(model(images).argmax(1).tolist(), list(range(10)))


if __name__ == "__main__":
    unittest.main()
