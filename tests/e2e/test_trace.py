"""The --trace file, parsed by the rules of Perfetto's importer."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import pytest
from conftest import SOURCE_DIR, format_pod

GIB = 1 << 30
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


def parse_message(data):
    """Parses a protobuf message into a map from field number to the list of its values."""
    values, offset = defaultdict(list), 0

    def read_varint():
        nonlocal offset
        value = shift = 0
        while True:
            byte, offset = data[offset], offset + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while offset < len(data):
        field_number, wire_type = divmod(read_varint(), 8)
        if wire_type == 0:
            values[field_number].append(read_varint())
            continue
        size = {1: lambda: 8, 2: read_varint}[wire_type]()
        assert offset + size <= len(data)
        value, offset = data[offset : offset + size], offset + size
        values[field_number].append(struct.unpack("<d", value)[0] if wire_type == 1 else value)
    return values


@dataclass
class Slice:
    name: str
    start: int
    gpu_time: int
    end: int | None = None


@dataclass
class Track:
    path: tuple
    is_counter: bool = False
    slices: list = field(default_factory=list)
    points: list = field(default_factory=list)

    def add_event(self, time, event, names):
        (kind,) = event[9]
        assert self.is_counter == (kind == COUNTER)
        if kind == BEGIN:
            assert not self.slices or self.slices[-1].end <= time
            name = names[event[10][0]] if event[10] else event[23][0]
            self.slices.append(
                Slice(name.decode(), time, event[4] and parse_message(event[4][0])[3][0])
            )
        elif kind == END:
            assert self.slices[-1].end is None
            self.slices[-1].end = time
        else:
            self.points.append((time, event[23][0].decode() if kind == INSTANT else event[44][0]))

    def get_value_at(self, time):
        return [value for start, value in self.points if start <= time][-1]


class Trace:
    def __init__(self, path):
        self.tracks, names = {}, {}
        for packet in map(parse_message, parse_message(path.read_bytes())[1]):
            (sequence,) = packet[10]
            if packet[13] == [1]:
                assert sequence not in names
                entries = map(parse_message, parse_message(packet[12][0])[2])
                names[sequence] = {entry[1][0]: entry[2][0] for entry in entries}
            for track in map(parse_message, packet[60]):
                assert track[1][0] not in self.tracks
                parent = self.tracks[track[5][0]].path if track[5] else ()
                self.tracks[track[1][0]] = Track((*parent, track[2][0].decode()), bool(track[8]))
            for event in map(parse_message, packet[11]):
                self.tracks[event[11][0]].add_event(packet[8][0], event, names[sequence])

    def find_tracks(self, *path_suffix):
        return [
            track
            for track in self.tracks.values()
            if track.path[-len(path_suffix) :] == path_suffix
        ]

    def get_track(self, *path_suffix):
        (track,) = self.find_tracks(*path_suffix)
        return track


def test_trace_agrees_with_the_results(quotarig):
    result = quotarig.run(SOURCE_DIR / "docs/guides/timeline.toml", "--trace", "t")
    trace = Trace(quotarig.directory / "t")
    for name, kernel in (("trainer", "gemm"), ("neighbour", "decode")):
        metrics = result.scenario["pods"][name]["metrics"]
        slices = trace.get_track("timeline (simulated)", "n0-gpu0", name, "main queue 0").slices
        assert [entry.name for entry in slices] == [kernel] * metrics["kernels"]
        assert sum(entry.gpu_time for entry in slices) == round(metrics["gpu_time_s"] * 1e9)
        memory_points = trace.get_track(name, f"{name} memory").points
        assert max(value for _, value in memory_points) == metrics["memory_peak"]
        intervals = pairwise(trace.get_track(name, f"{name} share").points)
        gpu_time_ns = sum(share / 100 * (end - start) for (start, share), (end, _) in intervals)
        assert gpu_time_ns / 1e9 == pytest.approx(metrics["gpu_time_s"])
    assert trace.get_track("neighbour memory limit").points == [(1e9, 16 * GIB), (1.6e9, 0)]
    assert trace.get_track("trainer share limit").get_value_at(1e9) == 50
    assert trace.get_track("events").points == [(1.6e9, "kill neighbour")]
    assert (
        result.scenario["digest"]
        == quotarig.run(SOURCE_DIR / "docs/guides/timeline.toml").scenario["digest"]
    )


def test_overlapping_kernels_are_on_separate_tracks(quotarig):
    launch = '{ launch = "k", count = 5 }'
    other = '{ launch = "k", count = 5, stream = "s" }'
    intervals = f"{{ parallel = [[{{ fork = [{launch}] }}], [{{ fork = [{launch}, {other}] }}]] }}"
    text = '[kernel.k]\ntime = "10ms"\n' + format_pod(steps=intervals)
    result = quotarig.run_scenario(text, "--trace", "t")
    assert result.returncode == 0, result.stderr
    queues = [
        item for item in Trace(quotarig.directory / "t").tracks.values() if "queue" in item.path[-1]
    ]
    assert sum(len(queue.slices) for queue in queues) == 15
    assert (len(queues), len({queue.path for queue in queues})) == (3, 2)


def test_multiple_scenarios_share_one_trace(quotarig):
    text = '[matrix]\nk = ["a", "b\\u202e"]\n[kernel.a]\ntime = "1ms"\n'
    text += '[kernel."b\\u202e"]\ntime = "1ms"\n' + format_pod(steps='{ launch = "${k}" }')
    result = quotarig.run_scenario(text, "--trace", "t")
    assert result.returncode == 0, result.stderr
    queues = Trace(quotarig.directory / "t").find_tracks("main queue 0")
    assert [queue.slices[0].name for queue in queues] == ["a", "b\\u202e"]
    assert len({queue.path[0] for queue in queues}) == 2


def test_pending_pod_has_pending_and_running_slices(quotarig):
    pod_template = '[[pod]]\nname = "{}"\nstop = "{}"\nlimits = {{ "amd.com/gpu" = 1 }}\n'
    quotarig.run_scenario(
        pod_template.format("first", "1s") + pod_template.format("second", "3s"), "--trace", "t"
    )
    slices = Trace(quotarig.directory / "t").get_track("pods", "second").slices
    assert [(entry.name, entry.start, entry.end) for entry in slices] == [
        ("Pending", 0, 1e9),
        ("Running", 1e9, 3e9),
    ]


def test_exec_writes_trace(quotarig):
    assert quotarig.exec("--gpumem", "2048", "--trace", "t", "--", "sleep", "1").returncode == 0
    assert Trace(quotarig.directory / "t").get_track("exec memory limit").get_value_at(0) == 2 * GIB


@pytest.mark.parametrize("flag", ["--trace", "--html"])
def test_full_disk_does_not_prevent_other_reports(quotarig, flag):
    result = quotarig.run_scenario(format_pod(), flag, "/dev/full")
    assert (result.returncode, result.scenario["status"]) == (3, "passed")
    assert "No space left" in result.stderr
