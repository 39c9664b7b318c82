"""Training under mpirun, with all ranks on this machine."""

import os
import random
import shutil
import signal
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from programs import BUILD

MPIEXEC = os.environ.get("MPIEXEC")


@unittest.skipUnless(MPIEXEC, "built without MPI")
class Job(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        # mpirun refuses to be root, so root runs copies of the programs as nobody.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def start(self, ranks, program, *arguments):
        copy = shutil.copy(BUILD / "bin" / program, self.folder)
        launcher = [MPIEXEC, "-n", str(ranks), "--oversubscribe", "--mca", "btl", "self,vader"] if ranks > 1 else []
        job = subprocess.Popen(
            [*launcher, copy, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.folder,
            user=self.user,
            env=os.environ
            | {"HOME": str(self.folder), "TMPDIR": str(self.folder), "OMPI_MCA_mpi_yield_when_idle": "1"},
        )
        self.enterContext(job)
        self.addCleanup(job.terminate)
        return job

    def finish(self, ranks, program, *arguments, succeeds=True):
        job = self.start(ranks, program, *arguments)
        output, errors = job.communicate(timeout=300)
        self.assertEqual(job.returncode == 0, succeeds, errors)
        return output, errors

    def numbers(self, ranks, *arguments):
        return [float(line) for line in self.finish(ranks, "train_ranks", *arguments)[0].split()]


class Steps(Job):
    def test_ranks_follow_one_process(self):
        # The last batch has 16 rows, or 7, or 1: fewer than there are ranks.
        for rows in (48, 55, 49):
            alone = self.numbers(1, "losses", rows)
            self.assertEqual(len(alone), 3 * ((rows + 15) // 16))
            self.assertGreater(max(alone) - min(alone), 0.1)
            for ranks in (2, 4):
                with self.subTest(rows=rows, ranks=ranks):
                    together = self.numbers(ranks, "losses", rows)
                    self.assertLess(max(abs(a - b) for a, b in zip(alone, together, strict=True)), 1e-5)

    def test_ranks_follow_one_process_whatever_the_loss_does_with_the_rows(self):
        alone = self.numbers(1, "kinds")
        self.assertGreater(len(alone), 45)
        for ranks in (2, 3):
            for line, (a, b) in enumerate(zip(alone, self.numbers(ranks, "kinds"), strict=True)):
                with self.subTest(ranks=ranks, line=line):
                    self.assertAlmostEqual(a, b, delta=1e-6)

    def test_a_rank_that_returns_early_ends_the_job(self):
        self.assertIn("rank 2 has left the job", self.finish(3, "train_ranks", "desertion", succeeds=False)[1])

    def test_a_failed_step_throws_on_all_ranks_and_changes_nothing(self):
        output, errors = self.finish(2, "train_ranks", "failure")
        self.assertIn("rank 0: DataParallel: the step failed on another rank", errors)
        self.assertIn("rank 1: gather", errors)
        self.assertEqual(output, "1.5\n")

    def test_an_error_on_one_rank_ends_the_job(self):
        self.assertIn("rank 1 differ", self.finish(2, "train_ranks", "mismatch", succeeds=False)[1])


class FashionMnist(Job):
    def write_data(self):
        noise = random.Random(0)
        for part, count in (("train", 1001), ("t10k", 50)):
            images = struct.pack(">4I", 0x803, count, 28, 28) + noise.randbytes(count * 784)
            (self.folder / f"{part}-images-idx3-ubyte").write_bytes(images)
            labels = struct.pack(">2I", 0x801, count) + bytes(noise.choices(range(10), k=count))
            (self.folder / f"{part}-labels-idx1-ubyte").write_bytes(labels)

    def test_a_job_that_loses_a_rank_fails_and_resumes(self):
        self.write_data()
        command = (2, "fashion_mnist", "--data", ".", "--epochs", 40, "--checkpoint")
        output, _ = self.finish(*command, "whole")
        self.assertEqual(output.count("test accuracy"), 1)

        job = self.start(*command, "broken")
        while not (self.folder / "broken").exists() and job.poll() is None:
            time.sleep(0.002)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[-1]), signal.SIGKILL)
        self.assertNotIn("test accuracy", job.communicate(timeout=120)[0])
        self.assertNotEqual(job.returncode, 0)

        self.assertEqual(self.finish(*command, "broken")[0].count("resuming after epoch"), 1)
        self.assertEqual((self.folder / "broken").read_bytes(), (self.folder / "whole").read_bytes())


if __name__ == "__main__":
    unittest.main()
