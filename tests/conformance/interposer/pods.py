"""Declares checks that run inside a pod, and runs one there: pods.py MODULE FUNCTION [JSON...]."""

import importlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field

PREFIX = "quotarig-interposer: "


@dataclass
class Pod:
    """The configuration of a check's pod: by default 1 GiB and CUs 0-75 of an MI300X."""

    gpus: int = 1
    mib: int = 1024
    compute: str = "mask"
    env: dict = field(default_factory=dict)
    node: dict = field(default_factory=dict)
    neighbour: bool = False  # another pod holds 512 MiB of each GPU
    amd_hip: bool = False
    only_ld_audit: bool = False  # no settings file and no /etc/ld.so.preload
    flags: tuple = ()
    arguments: tuple = ()
    expected_messages: tuple = ()  # every message that the interposer must print, in order


def check(**pod):
    """Decorator: adds one run of the function, in a pod configured by the Pod fields in `pod`."""

    def declare(function):
        function.pods = [Pod(**pod), *getattr(function, "pods", [])]
        return function

    return declare


def check_with_both_hips(**pod):
    return lambda function: check(**pod)(check(amd_hip=True, **pod)(function))


def build_command(function, *arguments):
    command_arguments = [function.__module__, function.__name__, *map(json.dumps, arguments)]
    return [sys.executable, "-BS", __file__, *command_arguments]


def make_minimal_environment(**changes):
    """Returns only the variables that loading the libraries needs, plus `changes`."""
    kept_prefixes = ("LD_AUDIT", "LD_LIBRARY_PATH", "BUILT", "QUOTARIG_DEVICE")
    return {
        name: value for name, value in os.environ.items() if name.startswith(kept_prefixes)
    } | changes


def run_in_child(function, *arguments, env=None, wrapper=()):
    """Returns the result of `function` in a new process, whose command is prefixed by `wrapper`."""
    command = [*wrapper, *build_command(function, *arguments)]
    return json.loads(subprocess.check_output(command, env=env, close_fds=False) or "null")


if __name__ == "__main__":
    module, name, *command_arguments = sys.argv[1:]
    result = getattr(importlib.import_module(module), name)(*map(json.loads, command_arguments))
    if result is not None:
        print(json.dumps(result))
