import re
import struct
import unittest

from harness import ExampleTest


def checkerboard(width, height):
    """A PPM file of sharp edges, which bicubic blurs."""
    pixels = bytes(230 * ((x // (7 + c) + y // 8) % 2) for y in range(height) for x in range(width) for c in range(3))
    return b"P6 %d %d 255\n" % (width, height) + pixels


class SuperResolutionTest(ExampleTest):
    program = "super_resolution"

    def decibels(self, *flags):
        return map(float, re.search(r"bicubic (\S+) dB, ESPCN (\S+) dB\n$", self.output_of(*flags)).groups())

    def png_form(self, name):
        """The width, the height, and whether it is in colour."""
        magic, width, height, _, kind = struct.unpack_from(">8s8xIIBB", (self.folder / name).read_bytes())
        self.assertEqual(magic, b"\x89PNG\r\n\x1a\n")
        return width, height, kind == 2

    def test_it_beats_bicubic_by_two_decibels_on_the_test_images(self):
        bicubic, espcn = self.decibels("--steps", 500)
        self.assertAlmostEqual(bicubic, 16.87, delta=0.011)  # By PyTorch's avg_pool2d and interpolate.
        self.assertGreater(espcn, bicubic + 2)
        self.assertEqual(self.png_form("super_resolution.png"), (3 * 27, 12 * 27, False))

    def test_it_enlarges_a_picture_of_the_users(self):
        (self.folder / "board.ppm").write_bytes(checkerboard(140, 85))
        bicubic, espcn = self.decibels("board.ppm", "--steps", 300, "--output", "large.png")
        self.assertGreater(espcn, bicubic + 2)
        self.assertEqual(self.png_form("large.png"), (3 * 3 * 140, 3 * 85, True))
        self.decibels("large.png", "--steps", 1, "--output", "/dev/null")

    def test_bad_pictures_are_refused(self):
        self.assert_refused(["missing.png"], "cannot read missing.png")
        for data, cause in [
            (b"words", "cannot read bad"),
            (checkerboard(30, 30), "too small"),
            (b"P6 9000 9000 255\n", "9000 x 9000 pixels"),
        ]:
            (self.folder / "bad").write_bytes(data)
            self.assert_refused(["bad"], cause)


if __name__ == "__main__":
    unittest.main()
