"""docs/ops.md is what the registries say, as far as this build and this CPU can tell."""

import re
import unittest

from programs import ROOT, run

KERNELS = re.compile(r"\*\*(\w+)\*\*((?: \w+)+);? ?")


def kernels(page):
    return {
        (line.split("`")[1], backend, dtype)
        for line in page.splitlines()
        for backend, dtypes in KERNELS.findall(line)
        for dtype in dtypes.split()
    }


class OpsPage(unittest.TestCase):
    def setUp(self):
        self.printed = run("weft-ops-page", check=True).stdout
        self.page = (ROOT / "docs/ops.md").read_text()
        self.advice = "`./run build ops-page` writes the page anew"

    def test_the_ops_and_their_attributes(self):
        page, printed = (re.sub(" +", " ", KERNELS.sub("", text)).splitlines() for text in (self.page, self.printed))
        self.assertGreater(len(printed), 122)
        self.assertEqual(page, printed, self.advice)

    def test_the_kernels(self):
        printed = kernels(self.printed)
        self.assertIn(("matmul(x, y) -> z", "cpu", "f32"), printed)
        available = {kernel[1:] for kernel in printed}
        self.assertEqual({kernel for kernel in kernels(self.page) if kernel[1:] in available}, printed, self.advice)


if __name__ == "__main__":
    unittest.main()
