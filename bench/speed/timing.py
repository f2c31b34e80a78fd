"""Timing one of the yardstick's loops. It gets a process of its own, since a used heap changes its speed by half."""

import math
import os
import sys
import time
from pathlib import Path
from subprocess import PIPE, Popen

RECENT_SECONDS = 5

# Page faults make the plain loop's speed differ by a tenth from one process to the next. Without them it is steady
# enough to measure a loss of a fifth against.
STEADY_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


class Loop:
    def __init__(self, kind, model, device, steady=False):
        command = [sys.executable, Path(__file__).with_name("yardstick.py"), kind, model, str(device)]
        environment = os.environ | (STEADY_ALLOCATOR if steady else {})
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=environment)
        self.last_rate, self.last_timed = None, -math.inf

    def rate(self, seconds):
        """Images per second, over this long."""
        print(seconds, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"{self.process.args} ended early"
        self.last_rate, self.last_timed = float(answer), time.monotonic()
        return self.last_rate

    def around(self, work, seconds):
        """What `work` returns, and this loop's rate just before and after it, since machines drift."""
        before = self.last_rate if time.monotonic() - self.last_timed < RECENT_SECONDS else self.rate(seconds)
        return work(), (before + self.rate(seconds)) / 2

    def close(self):
        self.process.communicate()
