// A panel for each GPU, and the time range and cursor that all panels share.

const MIN_SPAN = 100;

// The visible time range and the cursor.
class View {
  constructor(run, onChange) {
    this.end = Math.max(run.end, MIN_SPAN);
    this.minWindow = 5 * run.kernelGrain;
    this.onChange = onChange;
    this.from = 0;
    this.to = this.end;
    this.cursor = findBusiestTime(run);
    this.selectedWindow = 0;
  }

  get span() {
    return this.to - this.from;
  }

  // The averaging window of `share`: at least several merged blocks, which have no inner detail.
  get window() {
    return Math.max(this.selectedWindow || roundUp(this.span / 50), this.minWindow);
  }

  show(from, to) {
    const span = clamp(to - from, MIN_SPAN, this.end);
    this.from = clamp(from, 0, this.end - span);
    this.to = this.from + span;
    this.cursor = clamp(this.cursor, this.from, this.to);
    this.onChange(true);
  }

  zoom(factor) {
    const scale = clamp(factor, MIN_SPAN / this.span, this.end / this.span);
    const moved = (time) => this.cursor + (time - this.cursor) * scale;
    this.show(moved(this.from), moved(this.to));
  }

  pan(fraction) {
    this.show(this.from + fraction * this.span, this.to + fraction * this.span);
  }

  moveCursor(fraction) {
    this.cursor = this.from + clamp(fraction, 0, 1) * this.span;
    this.onChange(false);
  }
}

// Returns the middle of the longest interval with the maximum number of active clients.
function findBusiestTime(run) {
  const clients = run.gpus.flatMap((gpu) => gpu.users);
  const changes = clients.flatMap(({ from, to }) => [
    [from, 1],
    [to, -1],
  ]);
  changes.sort((a, b) => a[0] - b[0]);
  let best = { active: 0, length: 0, time: 0 };
  let active = 0;
  changes.slice(0, -1).forEach(([time, change], i) => {
    active += change;
    const length = changes[i + 1][0] - time;
    if (length > 0 && (active - best.active || length - best.length) > 0) {
      best = { active, length, time: time + length / 2 };
    }
  });
  return best.time;
}

function formatLimits(quota) {
  if (!quota) return "no allocation on this GPU";
  const how = { mask: "by CU mask", time: "by time", none: "not enforced" }[quota.compute];
  return `${formatBytes(quota.memory)}, ${formatPercent(quota.share)} ${how}`;
}

function formatMergeNotice(run) {
  const notes = [];
  if (run.kernelGrain) {
    notes.push(
      `Kernels are merged into blocks of up to ${formatDuration(run.kernelGrain)}; ` +
        "--trace keeps every one.",
    );
  }
  if (run.memoryGrain) {
    notes.push(`Memory shows its highest level in each ${formatDuration(run.memoryGrain)}.`);
  }
  return notes.join(" ");
}

class Timeline {
  #strips = new Map(); // by canvas
  #visibleCanvases = new Set();
  #cursorListeners = []; // called with the cursor's time
  #needsRepaint = false;
  #frame = 0;

  constructor(run) {
    this.run = run;
    this.view = new View(run, (moved) => this.refresh(moved));
    this.observer = new IntersectionObserver((entries) => this.#onIntersection(entries), {
      rootMargin: "300px",
    });
    const merged = formatMergeNotice(run);
    this.element = el(
      "section.timeline",
      this.#createToolbar(),
      merged && el("p.note.merged", merged),
      appendPaginated(el("div"), run.gpus, 8, (gpu) => this.#createGpuPanel(gpu)),
      run.unusedGpus > 0 && el("p.dim", `${formatPlural(run.unusedGpus, "other GPU")} had no pod.`),
    );
    this.refresh(true);
  }

  close() {
    this.observer.disconnect();
    cancelAnimationFrame(this.#frame);
  }

  refresh(needsRepaint) {
    this.#needsRepaint ||= needsRepaint;
    this.#frame ||= requestAnimationFrame(() => {
      const { view } = this;
      this.#frame = 0;
      this.element.style.setProperty("--cursor", (view.cursor - view.from) / view.span);
      for (const listener of this.#cursorListeners) listener(view.cursor);
      if (this.#needsRepaint) for (const canvas of this.#visibleCanvases) this.#paint(canvas);
      this.#needsRepaint = false;
    });
  }

  handleKey(key) {
    const { view } = this;
    if (key === "w") view.zoom(0.5);
    if (key === "s") view.zoom(2);
    if (key === "a") view.pan(-0.2);
    if (key === "d") view.pan(0.2);
  }

  #paint(canvas) {
    this.#strips.get(canvas)(new Plot(canvas, this.view));
  }

  #onIntersection(entries) {
    for (const { target, isIntersecting } of entries) {
      this.#visibleCanvases[isIntersecting ? "add" : "delete"](target);
    }
    this.refresh(true);
  }

  #bindText(element, text) {
    this.#cursorListeners.push((time) => {
      const now = text(time);
      if (element.textContent !== now) element.textContent = element.title = now;
    });
    return element;
  }

  #createToolbar() {
    const { view } = this;
    const button = (text, title, onclick) =>
      el("button", { title, "aria-label": title, onclick }, text);
    const slider = el("input", {
      type: "range",
      max: 1000,
      "aria-label": "Time of the cursor",
      oninput: () => view.moveCursor(slider.value / 1000),
    });
    const automatic = el("option", { value: 0 });
    const windows = [1e6, 1e7, 1e8, 1e9, 1e10].filter(
      (ns) => ns >= view.minWindow && ns <= view.end,
    );
    const onWindowChange = ({ target }) => {
      view.selectedWindow = Number(target.value);
      this.refresh(true);
    };
    this.#cursorListeners.push((time) => {
      slider.value = (1000 * (time - view.from)) / view.span;
      automatic.textContent = view.selectedWindow
        ? "auto"
        : `${formatDuration(view.window)} (auto)`;
    });
    return el(
      "div.toolbar",
      this.#bindText(
        el("output.now"),
        (time) => `At ${formatInstant(time, view.span / 1000, view.to)}`,
      ),
      slider,
      el(
        "span.buttons",
        button("←", "Earlier (A)", () => this.handleKey("a")),
        button("→", "Later (D)", () => this.handleKey("d")),
        button("+", "Zoom in (W, Ctrl and the wheel, or drag)", () => this.handleKey("w")),
        button("−", "Zoom out (S)", () => this.handleKey("s")),
        button("All", "Show the whole run (double-click)", () => view.show(0, view.end)),
      ),
      this.#bindText(el("output.span.dim"), () => `${formatDuration(view.span)} in view`),
      el(
        "label.dim",
        "Share over ",
        el(
          "select",
          { onchange: onWindowChange },
          automatic,
          windows.map((value) => el("option", { value }, formatDuration(value))),
        ),
      ),
    );
  }

  #createGpuPanel(gpu) {
    const { run } = this;
    const clients = gpu.users.map((data, index) => new GpuClient(data, index, run));
    const cuMap = new CuMap(gpu, run.layouts[gpu.layout], clients);
    this.#cursorListeners.push((time) => cuMap.show(time));
    const rows = el(
      "div.rows",
      this.#createStrip("axis", "", null, drawAxis),
      run.marks.length > 0 && this.#createMarkerStrip(),
      el("div.cursor"),
      el("div.selection", { hidden: "" }),
    );
    this.#addPointerHandlers(rows);
    return el(
      "article.card.gpu",
      el(
        "h3",
        el("bdi", gpu.name),
        el(
          "span.dim",
          el("bdi", gpu.type),
          ` · ${formatPlural(gpu.cus, "CU")} · ${formatBytes(gpu.memory)}`,
        ),
      ),
      cuMap.element,
      appendPaginated(rows, clients, 16, (client) => this.#createClientRows(client)),
    );
  }

  #createMarkerStrip() {
    const { marks } = this.run;
    const near = (time) => marks.find((mark) => Math.abs(mark.time - time) < this.view.span / 150);
    return this.#createStrip(
      "marks",
      "events",
      (time) => near(time)?.text ?? "",
      (plot) => drawMarks(plot, marks),
    );
  }

  #createClientRows(client) {
    const createStrip = (kind, name, isKnown, formatValue, draw) =>
      this.#createStrip(
        kind,
        name,
        (time) => (!client.isActiveAt(time) ? "" : isKnown ? formatValue(time) : "unknown"),
        (plot) => {
          drawBackground(plot, client, this.run.marks);
          if (kind === "share") drawPending(plot, client);
          if (isKnown) draw(plot, client);
          else drawNote(plot, "Not available on this backend.");
        },
      );
    const formatKernelAt = (track, time) => {
      const i = track.findBlockAt(time);
      return i < 0
        ? "idle"
        : `${track.formatBlock(i)}, ${formatDuration(track.ends[i] - track.starts[i])}`;
    };
    const createTrackStrip = (track) =>
      createStrip(
        "lane",
        track.name,
        true,
        (time) => formatKernelAt(track, time),
        (plot) => drawKernels(plot, track),
      );
    const share = (time) => formatPercent(client.computeShare(time, this.view.window));
    return el(
      `div.user.${client.colorClass}`,
      el(
        "h4",
        createTag(client),
        el("bdi", client.name),
        el("span.dim", formatLimits(client.quota)),
      ),
      appendPaginated(el("div"), client.tracks, 8, createTrackStrip),
      createStrip("share", "share", client.hasKernelData, share, drawShare),
      createStrip(
        "memory",
        "memory",
        client.hasMemoryData,
        (time) => formatBytes(client.memory.getValueAt(time)),
        drawMemory,
      ),
    );
  }

  // Creates a row with `name`, the value at the cursor, and a canvas.
  #createStrip(kind, name, formatValue, draw) {
    const canvas = el("canvas", { role: "img", "aria-label": `${name || "time"} over the run` });
    this.#strips.set(canvas, draw);
    this.observer.observe(canvas);
    return el(
      `div.strip.${kind}`,
      el("bdi.dim", { title: name }, name),
      formatValue ? this.#bindText(el("bdi.reading"), formatValue) : el("span"),
      canvas,
    );
  }

  #addPointerHandlers(rows) {
    const { view } = this;
    const selection = rows.querySelector(".selection");
    const getFractionAt = ({ clientX }) => {
      const { left, width } = rows.querySelector("canvas").getBoundingClientRect();
      return (clientX - left) / width;
    };
    let anchor = null;
    const selected = (event) => [anchor, clamp(getFractionAt(event), 0, 1)].sort((a, b) => a - b);

    rows.onpointerdown = (event) => {
      if (event.button !== 0 || event.target.tagName !== "CANVAS") return;
      event.target.setPointerCapture(event.pointerId);
      view.moveCursor((anchor = getFractionAt(event)));
    };
    rows.onpointermove = (event) => {
      if (getFractionAt(event) >= 0) view.moveCursor(getFractionAt(event));
      if (anchor === null) return;
      const [from, to] = selected(event);
      selection.style.cssText = `--from: ${from}; --to: ${to}`;
      selection.hidden = false;
    };
    rows.onpointerup = rows.onpointercancel = (event) => {
      if (anchor === null) return;
      const [from, to] = selected(event);
      anchor = null;
      selection.hidden = true;
      if (event.type === "pointercancel" || to - from < 0.005) return;
      view.show(view.from + from * view.span, view.from + to * view.span);
    };
    rows.ondblclick = () => view.show(0, view.end);
    // The unmodified wheel scrolls the page. A pinch gesture arrives as a wheel event with Ctrl.
    rows.onwheel = (event) => {
      if (event.ctrlKey || event.metaKey) view.zoom(2 ** (clamp(event.deltaY, -60, 60) / 100));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.pan(event.deltaX / 1000);
      else return;
      event.preventDefault();
    };
  }
}
