"""Checks the benchmark's turns, ratios, memory and projection. It times nothing."""

import contextlib
import io
import json
import sys
import unittest
from dataclasses import astuple

from tools.benchmark import comparison, gpu, process, projection
from tools.benchmark.contenders import CONTENDERS, Contender
from tools.benchmark.inputs import multislot_line
from tools.benchmark.projection import Costs
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.workloads import DNN, FM, Task

MIB = 2**20


def entry(name, rates, peak=100, workload=DNN, failure=""):
    first = {"version": "9", "kernel": "K", "train_loss": 0.5}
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
        text = rendered(entry("local", [849]), entry("ceiling", [1000]))
        self.assertIn("0.85: **missed**", text)

    def test_workloads_are_not_mixed(self):
        text = rendered(entry("local", [900], workload=FM), entry("torch", [100]))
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


class Inputs(unittest.TestCase):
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
        each = projection.increase(Costs(1, 5, 100), Costs(7, 4, 400), 3)
        self.assertEqual(each, Costs(2, 0, 100))

    def test_a_server_shares_the_work_but_has_a_link_to_every_trainer(self):
        step, link = Costs(0.010, 0.002, 1_000_000), Costs(0.0001, 0.0002, 1000)
        projected = projection.project(step, link, trainers=32, servers=8)
        # For each trainer, all servers take 2 + 7 * 0.2 ms and 1,007,000 bytes. One server has the
        # load of 4 trainers, which is 32,224,000 bits.
        expected = 8, 0.0107, 0.0136, 32_224_000 / 25e9 + 0.0002
        for actual, wanted in zip(astuple(projected), expected, strict=True):
            self.assertAlmostEqual(actual, wanted)

    def test_servers_are_added_until_their_links_cost_more_than_they_save(self):
        # 0.001 * servers + 32 * 0.002 / servers is least at 8.
        best = projection.fastest(Costs(0.01, 0.002, 0), Costs(0.001, 0, 0), machines=32)
        self.assertEqual(best.servers, 8)
