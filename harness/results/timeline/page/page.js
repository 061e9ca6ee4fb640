// The scenario list and the selected scenario, whose name is the URL fragment.

const readJsonElement = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const isFailure = ({ status }) => ["failed", "error", "xpassed"].includes(status);

const STATUS_ICONS = {
  passed: "✓",
  failed: "✕",
  error: "!",
  skipped: "–",
  xfailed: "✓",
  xpassed: "✕",
};
const SOURCES = {
  simulation: ["Simulated", "All values come from a model of the GPU, not from hardware."],
  realGpu: ["Measured on hardware", "Kernels are timed in batches, and spread evenly over each."],
  noRealDevice: [
    "No real device",
    "The device executed no kernel code, so no value comes from a real GPU.",
  ],
  emulation: ["CPU stand-in", "Kernels ran on CPU cores, not on a GPU."],
};
const POD_COLUMNS = {
  pending_s: "Pending",
  runtime_s: "Ran",
  kernels: "Kernels",
  share: "Share",
  memory_peak: "Memory peak",
  out_of_memory: "Out of memory",
  shared_cus: "Shared CUs",
  requests: "Requests",
  latency_p99_s: "Latency p99",
};

const createStatusIcon = ({ status }) =>
  el(
    `span.sign.${status}`,
    { title: status, role: "img", "aria-label": status },
    STATUS_ICONS[status],
  );

function formatStatusCounts(items) {
  const numbers = Object.keys(STATUS_ICONS).map((status) => [
    items.filter((item) => item.status === status).length,
    status,
  ]);
  return numbers
    .flatMap(([number, status]) => (number ? `${formatCount(number)} ${status}` : []))
    .join(", ");
}

function createFailurePanel(check) {
  const output = ({ address, lines }) =>
    el(
      "details",
      { open: "" },
      el("summary", "Last output of ", el("bdi", address)),
      el("pre", lines.join("\n")),
    );
  return el(
    "article.card.failure",
    el("h3", createStatusIcon(check), el("bdi", check.name), el("bdi.dim", check.where)),
    el("pre", check.lines.join("\n")),
    check.outputs.map(output),
  );
}

function createNotes(result) {
  const note = (label, text) => text && el("p.note", el("b", `${label}: `), el("bdi", text));
  const createNoteList = (label, items) =>
    appendPaginated(el("div"), items, 3, (text) => note(label, text));
  const names = (items) =>
    items.slice(0, 10).join(", ") + (items.length > 10 ? ` and ${items.length - 10} more` : "");
  return [
    createNoteList("Warning", result.warnings),
    createNoteList("May not repeat", result.unrepeatable),
    note("Calls that are not modelled", names(result.unsupported)),
    note("Kernels that took a default time", names(result.untimed)),
  ];
}

function createTable(headings, items, cells) {
  const row = (item) =>
    el(
      "tr",
      cells(item).map((cell) => el("td", cell)),
    );
  const head = el(
    "thead",
    el(
      "tr",
      headings.map((text) => el("th", text)),
    ),
  );
  return el("div.card.scrolls", el("table", head, appendPaginated(el("tbody"), items, 100, row)));
}

function createPodTable(pods) {
  const hasNonzeroValue = (key) => pods.some((pod) => parseFloat(pod[key]) > 0);
  const keys = Object.keys(POD_COLUMNS).filter(hasNonzeroValue);
  return createTable(
    ["Pod", "Phase", "Node", ...keys.map((key) => POD_COLUMNS[key])],
    pods,
    (pod) => [
      el("bdi", pod.name),
      pod.phase + (pod.reasons.length ? ` (${pod.reasons.join(", ")})` : ""),
      el("bdi", pod.node),
      ...keys.map((key) => pod[key] ?? el("span.dim", { title: "Undefined or unknown" }, "–")),
    ],
  );
}

function createCheckTable(checks) {
  return createTable(["Check", "Status", "Outcome"], checks, (check) => [
    el("bdi", { title: check.where }, check.name),
    el("span.status", createStatusIcon(check), check.status),
    el("bdi", check.lines.join("; ")),
  ]);
}

function createHeader(entry, result) {
  const [source, description] = SOURCES[result.source];
  return el(
    "header",
    el(
      "h1",
      el("bdi", entry.name),
      el(`span.badge.${entry.status}`, `${STATUS_ICONS[entry.status]} ${entry.status}`),
      el("span.badge.source", { title: description }, source),
    ),
    result.description && el("p", el("bdi", result.description)),
    el("p.dim", el("bdi", result.file), ` · seed ${result.seed} · ${description}`),
  );
}

let timeline = null;

function showScenario(entry) {
  const result = readJsonElement(`result-${entry.index}`);
  const run = readJsonElement(`run-${entry.index}`);
  const others = result.checks.filter((check) => !isFailure(check));
  timeline?.close();
  timeline = run?.gpus.length ? new Timeline(run) : null;
  document.title = `${entry.name}: ${entry.status} - quotarig`;
  document
    .querySelector("main")
    .replaceWith(
      el(
        "main",
        createHeader(entry, result),
        result.message &&
          el(isFailure(entry) ? "p.card.failure" : "p.note", el("bdi", result.message)),
        appendPaginated(el("section"), result.checks.filter(isFailure), 10, createFailurePanel),
        createNotes(result),
        timeline?.element ?? el("p.note", run ? "No pod was on a GPU." : "There is no timeline."),
        result.pods.length > 0 && el("section.pods", el("h2", "Pods"), createPodTable(result.pods)),
        others.length > 0 &&
          el(
            "section.checks",
            el("h2", `Checks: ${formatStatusCounts(others)}`),
            createCheckTable(others),
          ),
        result.repeat && el("section", el("h2", "To repeat"), el("pre.card", result.repeat)),
      ),
    );
}

function main() {
  const entries = readJsonElement("index").map((entry, index) => ({
    ...entry,
    index,
    hash: `#${encodeURIComponent(entry.name)}`,
  }));
  if (entries.length === 0) {
    document.querySelector("main").replaceChildren(el("p.note", "There is no scenario here."));
    return;
  }
  entries.sort((a, b) => isFailure(b) - isFailure(a));

  const nav = document.querySelector("nav");
  const list = el("div.scenarios");
  const getSelected = () => entries.find(({ hash }) => hash === location.hash) ?? entries[0];
  const markSelected = () => {
    const { hash } = getSelected();
    for (const link of list.querySelectorAll("a")) link.ariaCurrent = String(link.hash === hash);
  };
  const fillList = (text) => {
    const matching = entries.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
    const link = (entry) =>
      el("a", { href: entry.hash }, createStatusIcon(entry), el("bdi", entry.name));
    list.replaceChildren(appendPaginated(el("div"), matching, 500, link));
    markSelected();
  };
  const filter = el("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter the scenarios",
    oninput: () => fillList(filter.value),
  });
  nav.append(el("h2", "quotarig"), el("p.tally", formatStatusCounts(entries)), filter, list);
  nav.hidden = entries.length === 1;
  fillList("");
  showScenario(getSelected());

  addEventListener("hashchange", () => {
    markSelected();
    showScenario(getSelected());
    scrollTo(0, 0);
  });
  addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
    if (target !== filter && !ctrlKey && !metaKey && !altKey) timeline?.handleKey(key);
  });
  addEventListener("resize", () => timeline?.refresh(true));
  matchMedia("(prefers-color-scheme: dark)").onchange = () => timeline?.refresh(true);
}

main();
