// Indexes the series that run_json.cc writes for queries by time. Times are in nanoseconds.

// How many of the sorted `values` are at most `value`.
function countUpTo(values, value) {
  let low = 0;
  for (let high = values.length; low < high;) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Blocks in order of time. Each is one kernel or several merged ones.
class KernelTrack {
  constructor({ name, blocks }, kernelNames) {
    const length = blocks.length / 6;
    this.name = name;
    this.starts = new Float64Array(length);
    this.ends = new Float64Array(length);
    this.cumulativeBusyTime = new Float64Array(length + 1);
    this.cumulativeGpuTime = new Float64Array(length + 1);
    this.getKernelCount = (i) => blocks[6 * i + 4];
    this.getKernelName = (i) => kernelNames[blocks[6 * i + 5]];
    for (let i = 0, time = 0; i < length; ++i) {
      this.starts[i] = time += blocks[6 * i];
      this.ends[i] = time += blocks[6 * i + 1];
      this.cumulativeBusyTime[i + 1] =
        this.cumulativeBusyTime[i] + blocks[6 * i + 1] - blocks[6 * i + 2];
      this.cumulativeGpuTime[i + 1] = this.cumulativeGpuTime[i] + blocks[6 * i + 3];
    }
  }

  // Interpolates linearly within a block, as the `share` metric does.
  #getTotalAt(totals, time) {
    const i = countUpTo(this.ends, time);
    if (i === this.ends.length || this.starts[i] >= time) return totals[i];
    const fraction = (time - this.starts[i]) / (this.ends[i] - this.starts[i]);
    return totals[i] + fraction * (totals[i + 1] - totals[i]);
  }

  getBusyTime(from, to) {
    return (
      this.#getTotalAt(this.cumulativeBusyTime, to) -
      this.#getTotalAt(this.cumulativeBusyTime, from)
    );
  }

  getGpuTime(from, to) {
    return (
      this.#getTotalAt(this.cumulativeGpuTime, to) - this.#getTotalAt(this.cumulativeGpuTime, from)
    );
  }

  // Returns the index of the block that contains `time`, or -1.
  findBlockAt(time) {
    const i = countUpTo(this.ends, time);
    return i < this.ends.length && this.starts[i] <= time ? i : -1;
  }

  formatBlock(i) {
    const name = this.getKernelName(i);
    if (this.getKernelCount(i) === 1) return name ?? "kernel";
    return `${formatCount(this.getKernelCount(i))} × ${name ?? "various"}`;
  }
}

// Memory usage in bytes. Each sample is valid from its time until the next.
class MemorySeries {
  constructor(pairs) {
    this.times = new Float64Array(pairs.length / 2);
    this.usage = new Float64Array(pairs.length / 2);
    for (let i = 0, time = 0; i < this.times.length; ++i) {
      this.times[i] = time += pairs[2 * i];
      this.usage[i] = pairs[2 * i + 1];
    }
  }

  getValueAt(time) {
    return this.usage[countUpTo(this.times, time) - 1] ?? 0;
  }

  getPeak(from, to) {
    let max = this.getValueAt(from);
    for (let i = countUpTo(this.times, from); this.times[i] <= to; ++i) {
      max = Math.max(max, this.usage[i]);
    }
    return max;
  }
}

function parseCuMask(digits) {
  const cus = new Set();
  for (let cu = 0; cu < 4 * digits.length; ++cu) {
    if ((parseInt(digits[cu >> 2], 16) >> (cu & 3)) & 1) cus.add(cu);
  }
  return cus;
}

const COLOR_COUNT = 8;

// A, B ... Z, AA, AB ...
const toLetters = (index) =>
  (index < 26 ? "" : toLetters(Math.floor(index / 26) - 1)) +
  String.fromCharCode(65 + (index % 26));

// A container on one GPU. Its letter identifies it without relying on colour.
class GpuClient {
  constructor(data, index, run) {
    this.name = data.name;
    this.from = data.from;
    this.to = data.to;
    this.created = data.created ?? data.from;
    this.quota = data.quota;
    this.letter = toLetters(index);
    this.colorClass = `c${index % COLOR_COUNT}`;
    this.isActiveAtEnd = data.to >= run.end;
    this.memory = new MemorySeries(data.memory);
    this.tracks = data.lanes.map((track) => new KernelTrack(track, run.kernelNames));
    this.tracks.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    this.allocatedCus = parseCuMask(data.quota?.booked ?? "");
    this.cus =
      data.knowsCus || !this.allocatedCus.size
        ? parseCuMask(data.quota?.cus ?? "")
        : this.allocatedCus;
    this.hasCuData = data.knowsCus;
    this.hasMemoryData = data.knowsMemory;
    this.hasKernelData = data.knowsKernels;
  }

  isActiveAt(time) {
    return this.from <= time && (time < this.to || this.isActiveAtEnd);
  }

  // In percent, over the part of the `window` around `time` in which the client was active.
  computeShare(time, window) {
    const from = Math.max(this.from, time - window / 2);
    const to = Math.min(this.to, time + window / 2);
    if (to <= from) return 0;
    return (
      (100 * this.tracks.reduce((sum, track) => sum + track.getGpuTime(from, to), 0)) / (to - from)
    );
  }
}
