import unittest

from harness import ExampleTest

LINE = "a naïve café, 東京\n"


class CharGptTest(ExampleTest):
    program = "char_gpt"

    def write(self, data):
        (self.folder / "text").write_bytes(data)

    def test_it_learns_a_text_and_the_saved_model_writes_the_same(self):
        self.write((LINE * 60).encode())
        sampling = "--prompt", "a na", "--length", 4 * len(LINE) - 4, "--temperature", 0.1
        output = self.output_of("text", "--steps", 60, "--save", "model", "--plot", "loss.svg", *sampling)
        self.assertTrue(output.endswith("wrote model\n" + LINE * 4 + "\n"), output)
        self.assertEqual(self.output_of("--load", "model", *sampling), LINE * 4 + "\n")
        self.assertIn("<svg", (self.folder / "loss.svg").read_text())
        self.assert_refused(["--load", "model", "--prompt", "é!"], 'has no "!"')

    def test_line_ends_and_a_byte_order_mark_do_not_matter(self):
        models = set()
        for line_end, encoding in ("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8"):
            self.write((LINE * 60).replace("\n", line_end).encode(encoding))
            self.output_of("text", "--steps", 1, "--length", 0)
            models.add((self.folder / "char_gpt.safetensors").read_bytes())
        self.assertEqual(len(models), 1)

    def test_bad_texts_are_refused(self):
        self.assert_refused(["missing"], "cannot read missing")
        self.assert_refused(["."], "cannot read .")
        for data, cause in (
            (b"short", "has 5 characters"),
            (LINE.encode("utf-16"), "not UTF-8"),
            (b"caf\xe9", "not UTF-8"),
        ):
            self.write(data)
            self.assert_refused(["text"], cause)


if __name__ == "__main__":
    unittest.main()
