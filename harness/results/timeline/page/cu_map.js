// The CU map: a GPU's compute units by XCD and shader engine, and the clients that have each.

const createTag = (client) => el(`span.tag.${client.colorClass}`, client.letter);

function createStripeGradient(clients) {
  const shown = clients.slice(0, 4);
  const stops = shown.map(
    ({ colorClass }, i) =>
      `var(--${colorClass}) ${(100 * i) / shown.length}% ${(100 * (i + 1)) / shown.length}%`,
  );
  return `linear-gradient(135deg, ${stops.join(", ")})`;
}

function createCuCell(cu, active) {
  const clients = active.filter((client) => client.cus.has(cu));
  const outsideMask = (client) => client.allocatedCus.size > 0 && !client.allocatedCus.has(cu);
  const names = clients.map(
    (client) => client.name + (outsideMask(client) ? " (outside its mask)" : ""),
  );
  const title = `CU ${cu}: ${names.slice(0, 12).join(", ") || "free"}${names[12] ? " …" : ""}`;
  if (clients.length === 0) return el("i.cu", { title });
  if (clients.length > 1) {
    const style = `background: ${createStripeGradient(clients)}`;
    return el("i.cu.shared", { title, style }, String(clients.length));
  }
  const [client] = clients;
  return el(
    `i.cu.held.${client.colorClass}${outsideMask(client) ? ".stray" : ""}`,
    { title },
    client.letter,
  );
}

// For a GPU without a profile, whose topology is unknown: rows of 32 CUs.
function createDefaultLayout(cus) {
  const row = (first) => Array.from({ length: Math.min(32, cus - first) }, (_, i) => first + i);
  return [Array.from({ length: Math.ceil(cus / 32) }, (_, i) => row(32 * i))];
}

function createCuLegend(gpu, active) {
  const clientCounts = Array.from(
    { length: gpu.cus },
    (_, cu) => active.filter((client) => client.cus.has(cu)).length,
  );
  const free = clientCounts.filter((number) => number === 0).length;
  const shared = clientCounts.filter((number) => number > 1).length;
  const entry = (client) => {
    const outsideMask = [...client.cus].filter(
      (cu) => client.allocatedCus.size && !client.allocatedCus.has(cu),
    ).length;
    let description = formatPlural(client.cus.size, "CU");
    if (outsideMask) description += `, ${outsideMask} outside its mask`;
    if (!client.hasCuData) description += " booked; those used are unknown";
    return el("li", createTag(client), el("bdi", client.name), el("span.dim", description));
  };
  const key = appendPaginated(el("ul.key"), active, 16, entry);
  if (shared) key.append(el("li", el("i.cu.shared", "2"), `${formatPlural(shared, "CU")} shared`));
  if (free) key.append(el("li", el("i.cu"), `${formatPlural(free, "CU")} free`));
  return key;
}

class CuMap {
  constructor(gpu, layout, clients) {
    this.gpu = gpu;
    this.layout = layout;
    this.clients = clients.filter((client) => client.quota);
    this.element = el("div.chip");
  }

  show(time) {
    const active = this.clients.filter((client) => client.isActiveAt(time));
    const state = active.map((client) => client.letter).join();
    if (state === this.state) return;
    this.state = state;

    const xcds = this.layout ?? createDefaultLayout(this.gpu.cus);
    const caption = (i) => (!this.layout ? "Layout unknown" : xcds.length > 1 ? `XCD ${i}` : "");
    const engine = (cus) =>
      el(
        "div.engine",
        cus.map((cu) => createCuCell(cu, active)),
      );
    const xcd = (engines, i) => el("div.xcd", el("span.dim", caption(i)), engines.map(engine));
    // Two groups, so that a narrow page wraps in the middle.
    const boxes = xcds.map(xcd);
    const halves = [boxes.splice(0, boxes.length / 2), boxes].filter((half) => half.length);
    const map = el(
      "div.xcds",
      halves.map((half) => el("div.half", half)),
    );
    this.element.replaceChildren(map, createCuLegend(this.gpu, active));
  }
}
