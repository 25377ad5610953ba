"""Tests the parts of scripts/compare that need neither a peer nor a clock."""

import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import chart
import random_shapes
import report
import shapes


def read(content: bytes) -> shapes.Suites:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "shapes.txt"
        path.write_bytes(content)
        return shapes.read(path)


def kinds(suites: shapes.Suites) -> dict[str, list[str]]:
    return {suite: [case.split()[0] for case in cases] for suite, cases in suites.items()}


def row(suite: str, case: str, **ns: float) -> report.Row:
    return report.Row(suite, case, ns, dict.fromkeys(ns, "ok -"))


class ShapesTest(unittest.TestCase):
    def test_typed_and_saved_files_read_as_clean_ones(self) -> None:
        for content in (
            b"[a]\nlinear 1 2 3\n",
            b"\xef\xbb\xbf[a]\r\nlinear 1 2 3",
            b"# 5 \xb5s\r\r [ A ] # note\r\tLinear\t1  02\xc2\xa03  # note \r",
        ):
            self.assertEqual(read(content), {"a": ["linear 1 2 3"]})

    def test_a_refusal_names_the_line_and_the_cause(self) -> None:
        for line, cause in {
            "liner 1 2 3": "'liner' is neither",
            "[b": r"'\[b' is neither",
            "[all]": "'all' names the overall mean",
            "linear 1 2": "linear takes M N K",
            "linear 1 2 3 4 5": "linear takes M N K",
            "linear 1 0 3": "N is '0'",
            "linear 1 2 1,024": "K is '1,024'",
            "conv 1 7 8 9 3 1 2": "OUT_CHANNELS 9 is not a multiple of GROUPS 2",
            "q4 1 64 48": "K 48 is not a multiple of the block size",
            "bag 3 10 10 1 1": "BITS is 3",
            "bag 8 10 10 1 1 2": "bag takes BITS ROWS DIM BAGS LENGTH, not 6",
            "bag 32 100000000 128 1 1": "an operand has",
            "linear 1 32768 32768 2": "an operand has 2147483648 elements",
        }.items():
            with self.assertRaisesRegex(ValueError, f"line 3: {cause}"):
                read(f"[a]\n\n{line}\n".encode())
        with self.assertRaisesRegex(ValueError, "UTF-16"):
            read("linear 1 2 3".encode("utf-16"))
        with self.assertRaisesRegex(ValueError, "no cases"):
            read(b"[a]\n")

    def test_random_lists_are_valid_and_match_the_fixed_one_in_kinds(self) -> None:
        fixed = shapes.read(Path(__file__).with_name("shapes.txt"))
        for seed in range(100):
            drawn = random_shapes.draw(seed)
            self.assertEqual(shapes.parse(shapes.to_text(drawn)), drawn)
            self.assertEqual(kinds(drawn), kinds(fixed))
        self.assertEqual(random_shapes.draw(1), random_shapes.draw(1))
        self.assertNotEqual(random_shapes.draw(1), random_shapes.draw(2))


class ReportTest(unittest.TestCase):
    def setUp(self) -> None:
        self.rows = [
            row("a", "win", briskgemm=1, fbgemm=8, onednn=2),
            row("b", "loss", briskgemm=2, fbgemm=1),
            row("b", "alone", briskgemm=1),
            row("pack", "packing", briskgemm=10, fbgemm=1),
        ]
        self.summaries = report.summarize_suites(self.rows)

    def test_means_cover_shared_cases_and_leave_packing_out(self) -> None:
        self.assertEqual(
            report.table(self.summaries, markdown=True).splitlines(),
            [
                "| Suite | Shapes | vs FBGEMM | vs oneDNN | vs best peer | Worst shape |",
                "| --- | ---: | ---: | ---: | ---: | --- |",
                "| a | 1 | 8.00 | 2.00 | 2.00 | 2.00 (win) |",
                "| b | 2 | 0.50 | - | 0.50 | 0.50 (loss) |",
                "| pack | 1 | 0.10 | - | 0.10 | 0.10 (packing) |",
                "| all | 3 | 2.00 | 2.00 | 1.00 | 0.50 (loss) |",
            ],
        )

    def test_each_family_has_its_own_table(self) -> None:
        blocks = row("decode", "q4 1 32 32", briskgemm=1, ggml=3, openvino=2)
        families = report.by_family([*self.rows, blocks])
        self.assertEqual(families, {"products": self.rows, "blocks": [blocks]})
        table = report.table(report.summarize_suites(families["blocks"]), markdown=True)
        heading, _, only_row = table.splitlines()
        self.assertIn("| vs ggml | vs OpenVINO | vs best peer |", heading)
        self.assertEqual(only_row, "| decode | 1 | 3.00 | 2.00 | 2.00 | 2.00 (q4 1 32 32) |")

    def test_wrong_and_missing_results_are_reported(self) -> None:
        self.rows[1].answers.update(fbgemm="wrong got 1 want 2", onednn="skip crashed")
        self.assertIn("*", report.row_line(self.rows[1], ["fbgemm"]))
        self.assertIn("FBGEMM is wrong on 1 of 3 shapes.", report.notes(self.rows))
        self.assertIn("oneDNN did not run 1 of 3 shapes.", report.notes(self.rows))

    def test_the_chart_is_xml_that_labels_wins_and_losses(self) -> None:
        svg = ElementTree.fromstring(chart.draw(self.summaries, "R&D <CPU>", []))
        self.assertLessEqual({"R&D <CPU>", "1x", "8.0", ".50"}, set(svg.itertext()))


if __name__ == "__main__":
    unittest.main()
