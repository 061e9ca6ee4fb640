// Plots against time. Each function draws on one canvas.

// A canvas in CSS pixels, with the visible time range and the canvas's CSS colours.
class Plot {
  constructor(canvas, view) {
    this.view = view;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.style = getComputedStyle(canvas);
    this.colorCache = {};
    this.context = canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = `11px ${this.style.fontFamily}`;
    this.context.textBaseline = "middle";
    this.tick = roundUp((view.span * 110) / Math.max(this.width, 1));
  }

  getColor(name) {
    return (this.colorCache[name] ??= this.style.getPropertyValue(`--${name}`));
  }

  // Far outside the canvas, coordinates would lose their precision.
  toX(time) {
    return clamp(((time - this.view.from) / this.view.span) * this.width, -50, this.width + 50);
  }

  toTime(x) {
    return this.view.from + (x / this.width) * this.view.span;
  }

  getTicks() {
    const first = Math.ceil(this.view.from / this.tick);
    const length = Math.floor(this.view.to / this.tick) - first + 1;
    return Array.from({ length }, (_, i) => (first + i) * this.tick);
  }

  fillRect(color, x, y, width, height) {
    this.context.fillStyle = this.getColor(color);
    this.context.fillRect(x, y, width, height);
  }

  drawText(color, text, x, y, align = "left") {
    this.context.fillStyle = this.getColor(color);
    this.context.textAlign = align;
    this.context.fillText(text, x, y);
  }

  // Draws `text` on an opaque background, right-aligned at `right`.
  drawCaption(text, right, y) {
    const width = this.context.measureText(text).width + 8;
    const middle = clamp(Math.round(y), 7, this.height - 7);
    this.fillRect("card", right - width, middle - 7, width, 14);
    this.drawText("text", text, right - 4, middle + 0.5, "right");
  }

  withClip(x, y, width, height, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }

  drawHatch(color) {
    this.context.strokeStyle = this.getColor(color);
    this.context.lineWidth = 1;
    this.context.beginPath();
    for (let x = 0; x < this.width + this.height; x += 5) {
      this.context.moveTo(x, 0);
      this.context.lineTo(x - this.height, this.height);
    }
    this.context.stroke();
  }
}

function drawAxis(plot) {
  for (const time of plot.getTicks()) {
    const x = Math.round(plot.toX(time));
    const text = formatInstant(time, plot.tick, plot.view.to);
    plot.fillRect("line", x, 4, 1, plot.height);
    if (x + plot.context.measureText(text).width + 4 < plot.width)
      plot.drawText("dim", text, x + 4, 10);
  }
}

function drawMarks(plot, marks) {
  let nextFreeX = -Infinity;
  for (const { time, text } of marks) {
    const x = plot.toX(time);
    if (x < 0 || x > plot.width) continue;
    const labelWidth = plot.context.measureText(text).width + 12;
    const isLabelOnLeft = x + labelWidth > plot.width;
    plot.drawText("text", "▼", x, plot.height / 2, "center");
    if ((isLabelOnLeft ? x - labelWidth : x) < nextFreeX) continue;
    plot.drawText(
      "text",
      text,
      x + (isLabelOnLeft ? -8 : 8),
      plot.height / 2,
      isLabelOnLeft ? "right" : "left",
    );
    nextFreeX = isLabelOnLeft ? x : x + labelWidth;
  }
}

function drawBackground(plot, client, marks) {
  plot.fillRect(
    "well",
    plot.toX(client.from),
    0,
    plot.toX(client.to) - plot.toX(client.from),
    plot.height,
  );
  for (const time of plot.getTicks())
    plot.fillRect("grid", Math.round(plot.toX(time)), 0, 1, plot.height);
  for (const { time } of marks) plot.fillRect("dim", Math.round(plot.toX(time)), 0, 1, plot.height);
}

function drawPending(plot, client) {
  const left = plot.toX(client.created);
  const width = plot.toX(client.from) - left;
  plot.withClip(left, 0, width, plot.height, () => plot.drawHatch("line"));
  if (width > 70) plot.drawCaption("pending", left + width / 2 + 25, plot.height / 2);
}

// A bar's height is the fraction of its interval in which a kernel ran.
function drawKernels(plot, track) {
  const bar = (x, width, from, to) => {
    const busy = to > from ? track.getBusyTime(from, to) / (to - from) : 1;
    const height = busy > 0 ? Math.max(1, busy * plot.height) : 0;
    plot.fillRect("pod", x, plot.height - height, width, height);
    return busy;
  };
  const first = countUpTo(track.ends, plot.view.from);
  const last = countUpTo(track.starts, plot.view.to);
  if (last - first > plot.width / 3) {
    for (let x = 0; x < plot.width; ++x) bar(x, 1, plot.toTime(x), plot.toTime(x + 1));
    return;
  }
  for (let i = first; i < last; ++i) {
    const left = plot.toX(track.starts[i]);
    const width = plot.toX(track.ends[i]) - left;
    const busy = bar(
      left,
      Math.max(width > 3 ? width - 1 : width, 0.5),
      track.starts[i],
      track.ends[i],
    );
    if (width < 36) continue;
    plot.withClip(left, 0, width - 4, plot.height, () =>
      plot.drawText(
        busy > 0.7 ? "on-pod" : "text",
        track.formatBlock(i),
        Math.max(left, 0) + 4,
        plot.height / 2,
      ),
    );
  }
}

// `value(from, to)` returns the value for one pixel's interval. The area above `limit` is hatched.
function drawAgainstLimit(plot, { from, to }, value, limit, label) {
  const left = Math.max(0, Math.floor(plot.toX(from)));
  const right = Math.min(plot.width, Math.ceil(plot.toX(to)));
  if (left >= right) return;
  const values = Array.from({ length: right - left }, (_, i) =>
    value(plot.toTime(left + i), plot.toTime(left + i + 1)),
  );
  const top = Math.max(1e-9, 1.5 * (limit ?? 0), 1.08 * Math.max(...values));
  const y = (amount) => (plot.height - 1) * (1 - amount / top);

  const { context } = plot;
  const line = new Path2D();
  values.forEach((amount, i) => {
    line.lineTo(left + i, y(amount));
    line.lineTo(left + i + 1, y(amount));
  });
  const area = new Path2D(line);
  area.lineTo(right, plot.height);
  area.lineTo(left, plot.height);
  context.fillStyle = context.strokeStyle = plot.getColor("pod");
  context.globalAlpha = 0.28;
  context.fill(area);
  context.globalAlpha = 1;
  context.lineWidth = 1.5;
  context.lineJoin = "round";
  context.stroke(line);
  if (limit === undefined) return;

  plot.withClip(0, 0, plot.width, y(limit) - 1, () => {
    context.clip(area);
    plot.drawHatch("bad");
  });
  for (let x = left; x < right; x += 8) {
    plot.fillRect("text", x, Math.round(y(limit)), Math.min(4, right - x), 1);
  }
  if (right - left > context.measureText(label).width + 12)
    plot.drawCaption(label, right - 4, y(limit));
}

function drawShare(plot, client) {
  const { quota } = client;
  const share = (from, to) => client.computeShare((from + to) / 2, plot.view.window);
  const label =
    quota && `${quota.compute === "none" ? "booked" : "limit"} ${formatPercent(quota.share)}`;
  drawAgainstLimit(plot, client, share, quota?.share, label);
}

function drawMemory(plot, client) {
  const limit = client.quota?.memory;
  const usage = (from, to) => client.memory.getPeak(from, to);
  drawAgainstLimit(plot, client, usage, limit, `limit ${formatBytes(limit ?? 0)}`);
}

function drawNote(plot, text) {
  plot.drawText("dim", text, 8, plot.height / 2);
}
