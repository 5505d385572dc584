"""Checks the benchmark's turns, ratios, memory and projection. It times nothing."""

import contextlib
import io
import json
import os
import sys
import tempfile
import unittest
from dataclasses import astuple, replace
from pathlib import Path
from unittest import mock

from tools.benchmark import census, comparison, gpu, peers, process, sequence, targets
from tools.benchmark.contenders import CONTENDERS, Contender
from tools.benchmark.inputs import Inputs, multislot_line
from tools.benchmark.projection import Messages, Model
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.step_costs import Costs, increase
from tools.benchmark.workloads import DNN, FM, GRU, SIX_MODELS, TASKS, Task, parse_task

MIB = 2**20


def entry(name, rates, peak=100, workload=DNN, failure="", loss=0.5):
    first = {"version": "9", "kernel": "K", "train_loss": loss}
    return Entry(CONTENDERS[name], Task(workload, 20), rates, first, peak * MIB, failure)


def rendered(*entries):
    return "\n".join(comparison.render(list(entries)))


class Ratios(unittest.TestCase):
    def test_medians_are_held_against_the_fastest_rival(self):
        text = rendered(
            entry("sync", [300, 900, 280]),
            entry("torch-2", [100, 100, 999]),
            entry("ddp", [200, 300, 140]),
        )
        self.assertIn("| 300 | 280 to 900 | 100 MiB | 0.5000 |", text)
        self.assertIn("DDP, 2 ranks | 1.50 | 1.50 to 3.00 | 1.4: met |", text)

    def test_a_ratio_that_only_rounds_to_its_target_misses_it(self):
        text = rendered(entry("local", [879]), entry("ceiling", [1000]))
        self.assertIn("| 0.88 | 0.88 to 0.88 | 0.88: **missed** |", text)

    def test_the_ceiling_is_the_fastest_library(self):
        ceilings = entry("ceiling", [1000]), entry("numpy-ceiling", [1200])
        text = rendered(entry("local", [900]), *ceilings, entry("torch-ceiling", [600]))
        self.assertIn("NumPy's BLAS | 0.75 |", text)

    def test_the_headline_is_against_the_best_peer(self):
        rivals = entry("torch", [100]), entry("fbgemm", [300]), entry("torch-compile", [200])
        text = rendered(entry("local", [600]), *rivals)
        self.assertIn("| DNN | 600 | PyTorch 9, FBGEMM | 300 | 2.00 |", text)

    def test_the_geometric_mean_needs_all_six_models(self):
        entries = [
            entry(name, [rate], workload=TASKS[model].workload)
            for model, ours in zip(SIX_MODELS, [100, 100, 100, 200, 400, 400], strict=True)
            for name, rate in (("local", ours), ("torch", 100))
        ]
        # The sixth root of 32. The arithmetic mean would pass 2.
        self.assertIn("| 1.78 |  | 2: **missed** |", rendered(*entries))
        self.assertNotIn("geometric", rendered(*entries[:-1]))
        for each in entries[-2:]:
            each.task = replace(each.task, workload=each.task.workload.resized(width=8))
        self.assertNotIn("geometric", rendered(*entries))

    def test_openblas_counts_for_the_best_peer_but_is_not_eager_pytorch(self):
        rates = {"local": 600, "torch": 100, "torch-openblas": 200}
        text = rendered(*(entry(name, [rate], workload=GRU) for name, rate in rates.items()))
        self.assertIn("| GRU | 600 | PyTorch 9, eager, on OpenBLAS | 200 | 3.00 |", text)
        self.assertIn("| PyTorch 9, eager | 6.00 | 6.00 to 6.00 | 1.3: met |", text)

    def test_every_target_names_contenders_that_run_its_workload(self):
        for workload in TASKS:
            for name in targets.contenders_for(workload):
                self.assertIn(workload, CONTENDERS[name].workloads, name)

    def test_a_peer_that_reaches_another_loss_is_called_out(self):
        text = rendered(entry("local", [1]), entry("torch", [1], loss=0.5002))
        self.assertIn("within 0.000200", text)
        for loss in 0.502, float("nan"):
            text = rendered(entry("local", [1]), entry("torch", [1], loss=loss))
            self.assertIn("**`torch` reached another loss on the DNN**", text)

    def test_a_longer_sequence_is_held_to_its_time_and_its_memory(self):
        short = entry("local", [1000], 100, GRU)
        text = sequence.render(short, entry("local", [160], 300, GRU.resized(length=120)))
        self.assertIn("| 30 items | 120 items |", text)
        self.assertIn("| 1000.0 | 6250.0 | 6.25 | 5: **missed** |", text)
        self.assertIn("| 100 MiB | 300 MiB | 3.00 | 5: met |", text)

    def test_workloads_are_not_mixed(self):
        text = rendered(entry("local", [900], workload=FM), entry("torch", [100]))
        self.assertNotIn("ratio", text)
        wider = DNN.resized(hidden=800)
        text = rendered(entry("local", [900], workload=wider), entry("torch", [100]))
        self.assertNotIn("ratio", text)

    def test_less_memory_is_better(self):
        for peak, verdict in (200, "| 0.50 | 0.5: met |"), (240, "| 0.60 | 0.5: **missed** |"):
            text = rendered(entry("geo", [1], peak), entry("paddle-geo", [1], 400))
            self.assertIn(verdict, text)

    def test_a_stand_in_counts_only_for_a_rival_that_did_not_run(self):
        others = entry("sync", [600]), entry("paddle-async", [200])
        text = rendered(*others, entry("paddle-sync", [], failure="it `broke`"))
        self.assertIn("(a stand-in) | 3.00 |", text)
        self.assertIn("`paddle-sync` failed on the DNN: `it 'broke'`", text)
        text = rendered(*others, entry("paddle-sync", [100]))
        self.assertIn("1 server | 6.00 |", text)
        self.assertNotIn("stand-in", text)


class OnAGpu(unittest.TestCase):
    def test_the_rate_leaves_out_the_first_epoch_of_the_same_run(self):
        lines = [
            {"step": 100, "epoch": 1, "examples": 1000, "seconds": 7.0},
            {"step": 150, "epoch": 1, "examples": 1500, "seconds": 8.0},
            {"step": 200, "epoch": 2, "examples": 2000, "seconds": 8.25},
            {"step": 300, "epoch": 2, "examples": 3000, "seconds": 8.5},
            {"step": 300, "test": {"loss": 1}},
        ]
        self.assertEqual(gpu.rate_after_first_epoch("\n".join(map(json.dumps, lines))), 3000)

    def test_a_run_that_fails_costs_only_its_own_row(self):
        def broken(_):
            raise process.BenchmarkError("why")

        def sound(_):
            return {"examples_per_second": 2000, "train_loss": 0.5}

        out, errors = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
            self.assertFalse(gpu.print_rows(Task(FM, 9), {"shardc": broken, "PyTorch": sound}))
            self.assertTrue(gpu.print_rows(Task(FM, 9), {"shardc": sound, "PyTorch": sound}))
        self.assertIn("| shardc | failed |", out.getvalue())
        self.assertIn("| PyTorch | 2,000 |  | 0.50000 |", out.getvalue())
        self.assertIn("| PyTorch | 2,000 | 1.00 | 0.50000 |", out.getvalue())
        self.assertIn("why", errors.getvalue())


class Turns(unittest.TestCase):
    def setUp(self):
        self.turns = []
        self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def echo(self, name, package="", fails=False):
        def command(_, task):
            self.turns.append(f"{name}{task.steps}")
            result = {"examples_per_second": task.steps, "train_loss": task.steps}
            return ["sh", "-c", "echo why >&2; exit 3"] if fails else ["echo", json.dumps(result)]

        return Entry(Contender(name, name, command, package), Task(FM, 20))

    def test_all_take_turns_on_the_same_rows_and_a_failed_peer_is_left_out(self):
        ours, peer, broken = self.echo("s"), self.echo("p", "x"), self.echo("b", "x", fails=True)
        run_rounds([ours, peer, broken], None, 2)
        self.assertEqual(self.turns, ["s20", "p20", "b20", "s20", "p20"])
        self.assertEqual((ours.rates, peer.rates, broken.rates), ([20, 20], [20, 20], []))
        self.assertEqual((ours.first["train_loss"], peer.first["train_loss"]), (20, 20))
        self.assertEqual(broken.failure, "why")

    def test_a_failure_of_shardc_ends_the_benchmark(self):
        with self.assertRaisesRegex(process.BenchmarkError, "status 3:\nwhy"):
            run_rounds([self.echo("s", fails=True)], None, 1)

    def shell(self, script, **fields):
        contender = Contender("c", "c", lambda *_: ["sh", "-c", script], **fields)
        return Entry(contender, Task(FM, 20))

    def test_only_a_refusal_of_bf16_lets_the_benchmark_go_on(self):
        refused = self.shell("echo no bf16 >&2; exit 2", may_be_refused=True)
        run_rounds([refused], None, 2)
        self.assertEqual((refused.failure, refused.rates), ("no bf16", []))
        with self.assertRaisesRegex(process.BenchmarkError, "status 1"):
            run_rounds([self.shell("echo bug >&2; exit 1", may_be_refused=True)], None, 1)

    def test_a_peer_that_stays_starts_once_and_ends_with_the_rounds(self):
        script = """n=1; while echo '{"examples_per_second":' $n '}'; read _; do n=$((n+1)); done"""
        peer = self.shell(script, package="x", stays=True)
        run_rounds([peer], None, 3)
        self.assertEqual(peer.rates, [1, 2, 3])
        self.assertIsNotNone(peer.resident.process.returncode)

    def test_a_peer_that_dies_between_turns_says_why(self):
        script = """echo '{"examples_per_second": 1}'; echo why >&2; exit 3"""
        peer = self.shell(script, package="x", stays=True)
        run_rounds([peer], None, 3)
        self.assertEqual((peer.rates, peer.failure), ([1], "why"))

    def test_a_peer_that_never_answers_is_ended(self):
        with (
            contextlib.closing(process.Resident(["sleep", 60], turn_limit=0.1)) as peer,
            self.assertRaisesRegex(process.ProgramError, "took over 0.1 seconds"),
        ):
            peer.first_turn()


class Commands(unittest.TestCase):
    def test_no_peer_inherits_what_slows_openblas(self):
        command = peers.peer_command(peers.NUMPY, "matmuls", Path("kept"))
        with mock.patch.dict(os.environ, OPENBLAS_CORETYPE="x", OPENBLAS_L2_SIZE="1"):
            variables = process.output_of(command[: command.index(sys.executable)])
        self.assertIn("OPENBLAS_NUM_THREADS=1", variables)
        self.assertNotRegex(variables, "OPENBLAS_(CORETYPE|L2_SIZE)")

    def test_an_openblas_that_is_not_there_is_refused(self):
        with (
            mock.patch.dict(os.environ, OPENBLAS="absent.so"),
            self.assertRaisesRegex(process.BenchmarkError, "names no file: 'absent.so'"),
        ):
            peers.find_openblas()

    def test_the_census_is_held_to_the_difference_in_either_direction(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "public/data/adult").mkdir(parents=True)
        self.enterContext(mock.patch.dict(os.environ, SHARDC_TEST_DATA=str(folder)))
        shardc = folder / "shardc"
        shardc.touch(0o700)
        for auc, verdict in (0.9005, "met"), (0.902, "**missed**"), (0.898, "**missed**"):
            shardc.write_text(f"""#!/bin/sh
case "$*" in *"--precision bf16") auc={auc} ;; *) auc=0.9 ;; esac
echo '{{"test": {{"auc":' $auc '}}}}'
""")
            self.assertIn(f"| 0.001: {verdict} |", census.measure_census(shardc))


class Sizes(unittest.TestCase):
    def test_other_sizes_change_the_model_its_columns_and_its_name(self):
        task = parse_task("GRU:length=120,steps=20,batch=64")
        self.assertEqual((task.examples, str(task)), (1280, "GRU:length=120, batch 64"))
        self.assertEqual(len(task.workload.inputs["history"]), 120)
        self.assertEqual(parse_task(task.workload.full_name).workload, task.workload)

    def test_sizes_that_cannot_run_are_refused_with_a_fix(self):
        for text, fix in {
            "BERT": "choose from DNN, FM",
            "GRU:heads=2": "for rows, length, width, steps, batch",
            "GRU:length=0": "give 1 or more",
            "GRU:steps=4": "from 12",
            "GRU:steps=13": "multiple of 2",
            "GRU:rows=30": "31 rows or more",
            "FM:rows=16777217": "at most 16777216",
            "Transformer:heads=5": "a multiple of them",
        }.items():
            with self.subTest(text), self.assertRaisesRegex(ValueError, fix):
                parse_task(text)


class Files(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.inputs = Inputs(Path("none"), self.folder)
        self.task = Task(FM.resized(rows=30), 20)

    def test_a_kept_model_is_reused_only_at_its_own_sizes(self):
        weights = self.inputs.model(self.task) / "factors.weight.f32"
        self.assertEqual(weights.stat().st_size, 30 * 16 * 4)
        weights.write_text("kept")
        again = Inputs(Path("none"), self.folder)
        self.assertEqual((again.model(self.task) / weights.name).read_text(), "kept")
        narrow = replace(self.task, workload=self.task.workload.resized(width=4))
        self.assertEqual((again.model(narrow) / weights.name).stat().st_size, 30 * 4 * 4)

    def test_a_stopped_run_keeps_no_part_of_a_model(self):
        with (
            mock.patch("tools.benchmark.inputs.write_model", side_effect=KeyboardInterrupt),
            self.assertRaises(KeyboardInterrupt),
        ):
            self.inputs.model(self.task)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_multislot_line_counts_each_input(self):
        line = multislot_line(",".join(["7"] * 26 + ["0.5"] * 13 + ["1"]))
        self.assertEqual(line, "26" + " 7" * 26 + " 13" + " 0.5" * 13 + " 1 1\n")


class Memory(unittest.TestCase):
    def test_all_processes_count_and_shared_pages_count_once(self):
        script = """
import os, time
if not os.fork():
    os._exit(0)  # A zombie, whose PSS cannot be read.
shared = b"s" * (64 << 20)
ready, done = os.pipe()
child = os.fork()
own = b"o" * (32 << 20)
if child:
    os.read(ready, 1)
    time.sleep(1)
    os.kill(child, 9)
else:
    os.write(done, b".")
    time.sleep(60)
"""
        _, peak = process.run([sys.executable, "-c", script], watch_memory=True)
        # 64 + 2 * 32 and the interpreters. The sum of resident sizes would pass 192.
        self.assertTrue(124 * MIB < peak < 160 * MIB, peak / MIB)


class Projection(unittest.TestCase):
    def test_an_increase_is_for_each_and_never_negative(self):
        each = increase(Costs(1, 5, 100), Costs(7, 4, 400), 3)
        self.assertEqual(each, Costs(2, 0, 100))

    def assert_parts(self, step, *expected):
        for actual, wanted in zip(astuple(step)[1:], expected, strict=True):
            self.assertAlmostEqual(actual, wanted)

    def test_a_server_shares_the_work_but_has_a_link_to_every_trainer(self):
        one, two = Costs(0.010, 0.003, 1_000_000), Costs(0.010, 0.005, 2_000_000)
        model = Model("sync", one, two, one, Messages(0.0001, 0.0002, 0.0003))
        # The servers share 2.5 ms for the first trainer and 1.8 for each of 31 more. Each adds its
        # own 0.3, and 32 links of 0.2. It has the bytes of 4 trainers.
        self.assert_parts(model.step(32, 8), 0.0107, 0.0139875, 32e6 / 25e9 + 0.0001)

    def test_partitioning_rows_costs_both_sides_once_there_are_two_servers(self):
        one, two, split = Costs(0.010, 0.003), Costs(0.010, 0.005), Costs(0.0105, 0.0039)
        model = Model("sync", one, two, split, Messages(0.0001, 0.0002, 0.0003))
        self.assert_parts(model.step(1, 1), 0.010, 0.003, 0.0001)
        # Beyond the second server and its link, each side took 0.4 ms for one trainer's rows.
        self.assert_parts(model.step(32, 8), 0.0107 + 0.0004, 0.0139875 + 4 * 0.0004, 0.0001)

    def test_sharded_pays_for_each_doubling_each_peer_and_what_leaves_a_trainer(self):
        one, two = Costs(0.010, 0), Costs(0.0113, 0, 2_000_000)
        model = Model("sharded", one, two, one, Messages(doubling=0.0001, peer=0.0002))
        # Of 8 trainers, 7 / 8 leaves each, where half cost 1 ms and a million bytes.
        self.assert_parts(model.step(8, 0), 0.01345, 0, 14e6 / 25e9 + 10 * 50e-6)

    def test_servers_are_added_until_their_links_cost_more_than_they_save(self):
        # 0.001 * servers + 32 * 0.002 / servers is least at 8.
        one = Costs(0.01, 0.002)
        best = Model("sync", one, Costs(0.01, 0.004), one, Messages(0.001)).fastest(32)
        self.assertEqual(best.shape.servers, 8)
