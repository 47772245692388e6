"""The Python module, as a test suite or a kernel generator would use it. `tests/api.rs` runs this."""

import tempfile
import unittest
from pathlib import Path

import warpsight
from warpsight._command import _axis
from warpsight._report import _is_complete

FILL = """__global__ void fill(float *out) {
    out[(blockIdx.x * blockDim.x + threadIdx.x) * STRIDE] = 1;
}
"""


class Module(unittest.TestCase):
    def test_an_error_is_a_finding_with_its_kernel_and_lines(self):
        report = warpsight.run("examples/race.cu", options=["--only", "checks"])
        self.assertTrue(report.is_complete)
        (race,) = report.errors
        self.assertEqual((race.kind, race.kernel), ("shared-race", report.kernels[0].name))
        self.assertEqual(sorted(at.line for at in race.locations), [9, 10])
        self.assertIsNone(report.kernels[0].nanoseconds)

    def test_a_run_without_the_checks_is_not_complete(self):
        report = warpsight.run("examples/race.cu", options=["--only", "counters"])
        self.assertEqual((len(report.kernels), report.errors, report.is_complete), (1, (), False))

    def test_a_run_with_only_some_checks_is_not_complete(self):
        saved = dict(warpsight.run("examples/race.cu", options=["--only", "checks"]).json)
        self.assertTrue(_is_complete(saved))
        self.assertFalse(_is_complete({**saved, "findings": [{"kind": "partly-checked"}]}))

    def test_booleans_and_tuples_are_written_as_the_command_takes_them(self):
        self.assertEqual(_axis("PAD", [False, True]), "--vary=PAD=0,1")
        self.assertEqual(_axis("block", [(16, 16), 64]), "--vary=block=16x16,64")
        self.assertEqual(_axis("block:PAD", [((8, 4), True)]), "--vary=block:PAD=8x4:1")

    def test_a_generated_kernel_is_timed_and_tuned(self):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "my é kernel.cu")
            source.write_text(FILL)
            job = {"kernel": warpsight.LoneKernel("fill", grid=256, block=(256, 1)), "args": ["f32[65536]"]}
            sampled = warpsight.run(source, flags=["-DSTRIDE=1"], options=["--sample=8"], gpu="t4", **job)
            tuned = warpsight.tune(source, vary={"STRIDE": [1, 2]}, **job)
        self.assertIn("T4", sampled.gpu)
        self.assertGreater(sampled.kernel("fill").nanoseconds, 0)
        self.assertFalse(sampled.is_complete)
        self.assertEqual([variant.is_sound for variant in tuned.variants], [True, False])
        self.assertIn("out-of-bounds", tuned.variants[1].failure)

    def test_a_program_that_fails_or_uses_no_gpu_still_has_a_report(self):
        report = warpsight.run(args=["sh", "-c", "echo hello; exit 125"])
        self.assertEqual((report.returncode, report.stdout, report.is_complete), (125, "hello\n", False))
        with self.assertRaisesRegex(KeyError, "the report has none"):
            report.kernel("fill")

    def test_mistakes_are_named(self):
        with self.assertRaisesRegex(warpsight.Error, "can't read ./-missing.cu"):
            warpsight.run("-missing.cu")
        with self.assertRaisesRegex(TypeError, "flags must be a list"):
            warpsight.run("examples/race.cu", flags="-O2")
        with self.assertRaisesRegex(ValueError, "not a warpsight report"):
            warpsight.load("docs/report.schema.json")

    def test_the_first_releases_report_loads(self):
        report = warpsight.load("tests/saved/format1.json")
        self.assertEqual([finding.severity for finding in report.findings], ["error", "warning", "note"])
        self.assertEqual(report.kernel("flip").nanoseconds, 3105)


if __name__ == "__main__":
    unittest.main()
