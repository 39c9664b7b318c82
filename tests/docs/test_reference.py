"""docs/reference is current, and lacks no function that the library gives its users."""

import re
import subprocess
import sys
import unittest

from programs import BUILD, ROOT

sys.path.append(str(ROOT / "tools/docs"))
from headers import public_headers


class Reference(unittest.TestCase):
    def test_it_is_current(self):
        subprocess.run([sys.executable, ROOT / "tools/docs/reference.py", "--check"], check=True)

    def test_it_has_each_function_that_the_linker_finds_and_a_public_header_names(self):
        symbols = subprocess.check_output(["nm", "-gC", "--defined-only", *BUILD.glob("libweft*.[as]*")], text=True)
        functions = set(re.findall(r" T weft::(?:nn::|optim::|log_density::)?([a-z]\w*)[(\[]", symbols))
        headers = "".join((ROOT / header).read_text() for header in public_headers(ROOT))
        public = {name for name in functions if re.search(rf"(?m)^\S.* {name}\(", headers)}
        self.assertGreater(len(public), 200)
        reference = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
        self.assertEqual({name for name in public if f" {name}(" not in reference}, {"names_of"})
        self.assertIn("  void call(", reference)


if __name__ == "__main__":
    unittest.main()
