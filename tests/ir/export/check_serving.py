"""Usage: check_serving.py SHARDC

Trains, exports, and holds tools/serve.py on ONNX Runtime against `shardc predict`. It skips unless
onnx, onnxruntime and xxhash are installed: set PYTHON to an interpreter that has them.
"""

import contextlib
import csv
import io
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import numpy as np
    import onnx

    ROOT = Path(__file__).resolve().parents[3]
    script = runpy.run_path(str(ROOT / "tools/serve.py"))
    serve, apply_delta = script["main"], script["apply_delta"]
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

SHARDC = sys.argv.pop(1)
LISTS = "ids,x,label\n3|1|3,2,1\n,-1,0\n7,0.5,2\n0|9|8|4,3,1\n0,1,1\n"
POOLING = """shardc 1
symbol B <= 1
symbol N0 <= B
parameter items : f32[{rows},2] init normal {{mean = 0, std = 1}}
program @model.forward(%ids: i64[N0], %ids.lengths: i64[B]) {{
  %items = read {{parameter = items}} : f32[{rows},2]
  %rows = lookup %items, %ids {{ids = from_end}} : f32[N0,2]
  %pooled = pool_segments %rows, %ids.lengths {{kind = {kind}, empty = 0.5}} : f32[B,2]
  %y = reduce_sum %pooled {{axes = [1]}} : f32[B]
  return %y, %pooled
}}
"""
POOLING_JOB = """model.file = "model.ir"
loss = {{ kind = "mse", output = "y" }}
optimizer = {{ rule = "sgd", lr = 0.1 }}
tables.items = {{ {table} }}
[data]
train = "rows.csv"
inputs.ids = {{ columns = "ids", split = "|", hash = {hash} }}
inputs.label.columns = "label"
"""


def shardc(*arguments):
    done = subprocess.run([SHARDC, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Serving(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def compare(self, job, run, rows):
        model = self.folder / "served.onnx"
        shardc("export", run, "-o", model, "--force")
        onnx.checker.check_model(model, full_check=True)
        self.compare_served(job, run, rows, model)

    def compare_served(self, job, run, rows, model, *deltas):
        with contextlib.redirect_stdout(io.StringIO()) as served:
            serve(str(model), rows, *deltas)
        predicted = shardc("predict", job, "--from", run, "--input", rows)
        np.testing.assert_allclose(
            np.loadtxt(io.StringIO(served.getvalue()), delimiter=","),
            np.loadtxt(io.StringIO(predicted), delimiter=",", skiprows=1),
            rtol=1e-5,
            atol=1e-5,
        )

    def train_and_compare(self, job, rows, *flags):
        run = tempfile.mkdtemp(dir=self.folder)
        shardc("run", job, "--out", run, *flags)
        self.compare(job, run, rows)

    def compare_pooling(self, kind="sum", table="padding_id = 0", hashed="false", rows=10):
        (self.folder / "model.ir").write_text(POOLING.format(kind=kind, rows=rows))
        (self.folder / "job.toml").write_text(POOLING_JOB.format(table=table, hash=hashed))
        (self.folder / "rows.csv").write_text(LISTS)
        (self.folder / "new.csv").write_text(LISTS + "2|5|6,1,1\n")
        self.train_and_compare(self.folder / "job.toml", self.folder / "new.csv")

    def test_ops_that_importers_spell_out(self):
        ops = """%normal = layer_norm %pooled {epsilon = 0.5} : f32[B,2]
  %active = gelu %normal : f32[B,2]
  %logs = log_softmax %active : f32[B,2]
  %y = reduce_sum %logs"""
        model = POOLING.format(kind="sum", rows=10).replace("%y = reduce_sum %pooled", ops)
        (self.folder / "model.ir").write_text(model)
        (self.folder / "job.toml").write_text(POOLING_JOB.format(table="", hash="false"))
        (self.folder / "rows.csv").write_text(LISTS)
        self.train_and_compare(self.folder / "job.toml", self.folder / "rows.csv")

    def test_hashed_tables_after_a_second_day(self):
        shop, first = ROOT / "samples/shop", self.folder / "day1"
        shardc("run", shop / "job.toml", "--servers", 2, "--out", first)
        flags = "--servers", 3, "--train", shop / "day_2.csv", "--init-from", first
        self.train_and_compare(shop / "job.toml", shop / "new.csv", *flags)

    def train_days(self, *days):
        """Trains each day from the one before. Gives the first's model, and the others' deltas."""
        job, model, deltas = self.folder / "job.toml", self.folder / "served.onnx", []
        for day, (kind, rows, table, ids) in enumerate(days):
            (self.folder / "model.ir").write_text(POOLING.format(kind=kind, rows=rows))
            job.write_text(POOLING_JOB.format(table=table, hash="false"))
            (self.folder / "rows.csv").write_text(
                "ids,label\n" + "".join(f"{each},1\n" for each in ids)
            )
            run, earlier = self.folder / str(day), self.folder / str(day - 1)
            shardc("run", job, "--out", run, *(["--init-from", earlier] if day else []))
            if day:
                deltas.append(self.folder / f"{day}.safetensors")
                shardc("export", run, "-o", deltas[-1], "--since", earlier)
            else:
                shardc("export", run, "-o", model)
        return model, deltas

    def compare_last_day(self, ids, model, deltas):
        rows = self.folder / "new.csv"
        rows.write_text("ids\n" + "".join(f"{each}\n" for each in ids))
        run = self.folder / str(len(deltas))
        self.compare_served(self.folder / "job.toml", run, rows, model, *deltas)

    def test_deltas_of_a_hashed_table_that_grows_and_expires(self):
        table = "kind = 'hashed', expire_after = 2"
        model, deltas = self.train_days(
            *(("sum", 1, table, ids) for ids in ([1, 2, 3], range(-9, 2), range(20, 40)))
        )
        self.compare_last_day(range(-12, 45), model, deltas[:1])
        self.compare_last_day(range(-12, 45), model, deltas)
        with self.assertRaisesRegex(ValueError, "does not start from these weights"):
            serve(str(model), self.folder / "new.csv", deltas[1])

    def test_a_delta_of_a_fixed_table_that_grows(self):
        model, deltas = self.train_days(("sum", 4, "", [1, 2]), ("sum", 9, "", [2, 7]))
        self.compare_last_day(range(9), model, deltas)
        with self.assertRaisesRegex(Exception, "out of data bounds"):
            self.compare_last_day([-1], model, deltas)

    def test_a_delta_of_another_graph_fits_the_weights_but_not_the_model(self):
        model, (delta,) = self.train_days(("sum", 4, "", [1, 2]), ("max", 4, "", [2]))
        with self.assertRaisesRegex(ValueError, "export the .onnx again"):
            serve(str(model), self.folder / "rows.csv", delta)
        shardc("export", self.folder / "1", "-o", later := self.folder / "later.onnx")
        before, after = (
            {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
            for graph in (onnx.load(model).graph, onnx.load(later).graph)
        )
        np.testing.assert_equal(apply_delta(before, delta), after)
        delta.write_bytes(delta.read_bytes()[:-4] + b"junk")
        with self.assertRaisesRegex(ValueError, "damaged"):
            apply_delta(before, delta)

    def test_paddle_samples(self):
        for sample in ROOT / "samples/deepfm", ROOT / "samples/mmoe":
            with self.subTest(sample.name):
                self.train_and_compare(sample / "job.toml", sample / "test.csv")

    def test_pytorch_models(self):
        for model in sorted(ROOT.glob("tests/fixtures/zoo/*/*.onnx")):
            with self.subTest(model=model.parent.name, export=model.stem):
                job = (model.parent / "job.toml").read_text().replace("model.onnx", str(model))
                rows = (model.parent / "rows.csv").read_text()
                (self.folder / "job.toml").write_text(job)
                (self.folder / "rows.csv").write_text(rows)
                # Within one batch, since some outputs compare its rows.
                (self.folder / "new.csv").write_text("\n".join(rows.splitlines()[:5]))
                self.train_and_compare(self.folder / "job.toml", self.folder / "new.csv")

    def test_every_kind_of_pooling(self):
        for kind in "sum", "mean", "sqrt", "max", "first", "last":
            with self.subTest(kind):
                self.compare_pooling(kind)

    def test_every_way_from_an_id_to_a_row(self):
        for table in "padding_id = 9", "kind = 'hashed'", "kind = 'hashed', padding_id = 3":
            for hashed in "false", "true":
                with self.subTest(table=table, hashed=hashed):
                    self.compare_pooling(table=table, hashed=hashed)

    def case(self, name, *changes):
        shutil.copytree(ROOT / "tests/fixtures/cases" / name, self.folder, dirs_exist_ok=True)
        job = self.folder / "job.toml"
        for old, new in changes:
            job.write_text(job.read_text().replace(old, new))
        return job, self.folder / "train.csv"

    def test_masks_padding_and_booleans(self):
        for name in "hash_sign_mask", "prepadded_hashed", "boolean_feature":
            with self.subTest(name):
                self.train_and_compare(*self.case(name))
        left = "max_length", "pad = 0, pad_side = 'left', max_length"
        self.train_and_compare(*self.case("left_padded_history", left))

    def test_ids_in_a_float_input(self):
        hashed_table = "[train]", "[tables.'users.weight']\nkind = 'hashed'\n[train]"
        for changes in [], [("transform", "hash = true, transform")], [hashed_table]:
            with self.subTest(changes):
                self.train_and_compare(*self.case("float_ids_standardized", *changes))

    def test_printed_lists(self):
        cells = [[1, 2], (3,), ["a b", "it's", "Zürich"], np.array([1.0, 20]), np.array(["c", "d"])]
        cells += [list(np.arange(2)), json.dumps(["Zürich", "😀"]), "[e f, g]", "{1,2}", "[h]"]
        cells += ["[i]|[j]", "(no genres)", "(1995)", "[1|2]", repr(np.array(["k", "l"]))]
        for split in ",", "|":
            job, rows = self.case("pandas_list_cells", ('split = ","', f'split = "{split}"'))
            with rows.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("hist", "y"), *((cell, 1) for cell in cells)])
            with self.subTest(split):
                self.train_and_compare(job, rows)

    def test_a_negative_id_is_an_error(self):
        job, rows = self.case("minus_one_id")
        shardc("run", job, "--steps", 0, "--out", self.folder / "run")
        shardc("export", self.folder / "run", "-o", self.folder / "served.onnx")
        with self.assertRaisesRegex(Exception, "out of data bounds"):
            serve(str(self.folder / "served.onnx"), rows)

    def test_what_version_1_stored(self):
        stored = ROOT / "tests/fixtures/formats/encoding-v1"
        for name in "prepadded_hashed", "float_ids_standardized", "pandas_list_cells":
            with self.subTest(name):
                job, rows = self.case(name)
                self.compare(job, stored / name, rows)

    def test_stored_exports_of_each_version(self):
        formats = ROOT / "tests/fixtures/formats"
        for stored, case in [
            (formats / "encoding-v1/prepadded_hashed", "prepadded_hashed"),
            (formats / "run-v2", "float_ids_standardized"),
        ]:
            with contextlib.redirect_stdout(io.StringIO()) as served:
                serve(str(stored / "served.onnx"), self.case(case)[1])
            np.testing.assert_allclose(
                np.loadtxt(io.StringIO(served.getvalue())),
                np.loadtxt(stored / "predicted.csv", skiprows=1),
                atol=1e-6,
            )

    def test_large_weights_are_external(self):
        self.compare_pooling(hashed="true", rows=9_000_001)
        self.assertLess((self.folder / "served.onnx").stat().st_size, 100_000)


if __name__ == "__main__":
    unittest.main()
