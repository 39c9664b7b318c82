import math
import re
import unittest

from harness import ExampleTest

TRUTH = (2, 1.5, -1, 0.25, 0.5)


def points(parameters=TRUTH, start=0, end=10, count=200, noise=0.0):
    a, b, c, d, e = parameters
    xs = [start + (end - start) * k / (count - 1) for k in range(count)]
    return [(x, a * math.exp(-b * x) + c * math.exp(-d * x) + e + noise * math.sin(k * k)) for k, x in enumerate(xs)]


def rows(pattern, pairs=None):
    return "".join(pattern.format(x=x, y=y, k=k) for k, (x, y) in enumerate(pairs or points()))


class CurveFit(ExampleTest):
    program = "curve_fit"

    def file(self, text):
        (self.folder / "points.txt").write_bytes(text.encode())
        return "points.txt"

    def fit(self, *arguments):
        output = self.output_of(*arguments)
        self.assertRegex(output.splitlines()[-1], r"^rms residual: \d\.\de[-+]\d\d+$")
        values, errors = zip(*re.findall(r"^[a-e] = (\S+) \+- (\S+)$", output, re.MULTILINE))
        return list(map(float, values)), list(map(float, errors)), float(output.split()[-1])

    def assert_near(self, found, expected, tolerance=1e-6):
        for got, wanted in zip(found, expected, strict=True):
            self.assertAlmostEqual(got / wanted, 1, delta=tolerance, msg=found)

    def test_generated_points(self):
        values, _, rms = self.fit()
        self.assert_near([*values, rms], (2.5, 1.7, 1.2, 0.3, 0.4, 1e-3), 0.06)

    def test_values_and_standard_errors_are_those_of_scipy(self):
        values, errors, _ = self.fit(self.file(rows("{x} {y}\n", points(noise=0.01))))
        self.assert_near(values, (1.99004107, 1.51488439, -0.99063844, 0.24674795, 0.50227045))
        self.assert_near(errors, (0.012067, 0.012203, 0.009046, 0.005256, 0.004944), 0.05)

    def test_any_units_and_growth(self):
        for parameters, start, end in [
            ((3e-9, 2e6, 1e-9, 3e5, 1e-10), 0, 1e-5),
            ((5e4, 0.02, 2e4, 0.001, -300), 100, 4000),
            ((1, 2, 0.1, -0.4, 3), -1, 5),
            ((1, 1.2, 1, 1, 1), 0, 10),
        ]:
            with self.subTest(parameters):
                self.assert_near(self.fit(self.file(rows("{x} {y}\n", points(parameters, start, end))))[0], parameters)

    def test_files_as_people_save_them(self):
        for text in [
            "\ufeff" + rows("{x},{y}\r\n"),
            "Run 7 of 2024\n\ntime (s);signal\n;\n" + rows("{x};{y};\n").replace(".", ","),
            "# a comment\n" + rows("  {x:+E}\t{y}  # another\n\n"),
            rows("{x},{y}\r"),
            "Sample,7\nx,y,note\n" + rows("{x},{y},fine\n"),
            '"x","y"\n' + rows('"{x}", "{y}"\n'),
            ",y,x\n" + rows("{k},{y},{x}\n"),
        ]:
            with self.subTest(text[:40]):
                self.assert_near(self.fit(self.file(text))[0], TRUTH, 1e-5)

    def test_grouped_thousands_and_decimal_commas(self):
        large = (4000, 1.5, 900, 0.25, 50)
        grouped = rows("{x:.6f}|{y:,.6f}\n", points(large))
        for text in [
            "".join(f'{x},"{y:,.6f}"\n' if y >= 1000 else f"{x},{y}\n" for x, y in points(large)),
            "x\ty\n" + rows("{x}\t{y}\n", points(large)).replace(".", ","),
            rows('"{x}","{y}"\n', points(large)).replace(".", ","),
            grouped.replace("|", "\t"),
            grouped.replace(",", "'").replace("|", ";"),
            grouped.translate(str.maketrans(",.|", ".,;")),
            grouped.translate(str.maketrans(",.|", "\u202f,\t")),
        ]:
            with self.subTest(text[:40]):
                self.assertIn("fitted to 200 points", self.output_of(self.file(text)))
                self.assert_near(self.fit("points.txt")[0], large, 1e-5)

    def test_points_that_do_not_tell_the_parameters_apart(self):
        _, errors, rms = self.fit(self.file(rows("{x} 0\n")))
        self.assertEqual((errors, rms), ([math.inf] * 5, 0))

    def test_bad_files(self):
        good = rows("{x},{y}\n")
        for text, cause in [
            ("", "no rows of numbers"),
            ("0,oops\n" + good, ':1: "oops"'),
            ("x,y\nn/a,1\n" + good, ':2: "n/a"'),
            ("x,y\r\n\r\n0,\r\n" + good, ":3: expected 2 columns"),
            (good + "#DIV/0!,1\n", ':201: "#DIV/0!"'),
            (good + "11,nan\n", ':201: "nan"'),
            (good + "11\n", ":201: expected 2 columns"),
            (rows("{k},{x},{y}\n"), "found 3"),
            ('"40,99.968","1,23.5"\n' + good, ':1: "40,99.968"'),
            ("($5),12 %\n" + good, ':1: "($5)"'),
            ("0 s,5 V\n" + good, ':1: "0 s"'),
            ("0,1,first\n" + good, ":1: expected 2 columns"),
            (rows("{k}\t1,{k:03}\n"), ':1: the comma of "1,000" could be a decimal mark'),
            (rows("{x};{y}\n") + "11;0,5\n", ':201: "0,5"'),
            ("run,x,y\n" + rows("{k},{x},{y}\n") + "Total,1000,90\n", ":202: the total is not a point"),
            ("id,x\n" + good, "does not name the other"),
            (rows("1,{y}\n"), "different x"),
        ]:
            with self.subTest(cause):
                self.assert_refused([self.file(text)], cause)
        self.assert_refused(["absent.csv"], "cannot open absent.csv")


if __name__ == "__main__":
    unittest.main()
