"use strict";
// Names come from users' files, so they reach the page only as textContent or as text on a canvas.

const { pictures, tables, palette } = JSON.parse(document.getElementById("data").textContent);
const FONT = getComputedStyle(document.body).fontFamily;
const tip = document.getElementById("tip");
const counted = (number) => number.toLocaleString("en");

function showTip(event, lines) {
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = false;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8))}px`;
}

function hideTip() {
  tip.hidden = true;
}

// A Cytoscape view of a picture that is already laid out, with its buttons.
function graphView(section, picture, elements, style) {
  const container = section.querySelector(".canvas");
  const MARGIN = 14;
  const fittingZoom = () => Math.min(1, (container.clientWidth - 2 * MARGIN) / picture.width);
  const resize = () => (container.style.height = `${picture.height * fittingZoom() + 2 * MARGIN}px`);
  resize();
  const view = cytoscape({
    container,
    elements,
    style: [{ selector: "node", style: { "font-family": FONT, color: palette.ink, "text-wrap": "wrap" } }, ...style],
    layout: { name: "preset", fit: false },
    minZoom: 0.05,
    maxZoom: 20,
    autounselectify: true,
    boxSelectionEnabled: false,
    userZoomingEnabled: false,
    textureOnViewport: elements.length > 3000,
  });
  const zoomBy = (factor) =>
    view.zoom({ level: view.zoom() * factor, renderedPosition: { x: view.width() / 2, y: view.height() / 2 } });
  const actions = {
    in: () => zoomBy(1.5),
    out: () => zoomBy(1 / 1.5),
    fit() {
      resize();
      const zoom = fittingZoom();
      view.resize().viewport({ zoom, pan: { x: (container.clientWidth - picture.width * zoom) / 2, y: MARGIN } });
    },
    save() {
      const href = URL.createObjectURL(view.png({ output: "blob", scale: 3, bg: "white" }));
      Object.assign(document.createElement("a"), { href, download: `${section.id}.png` }).click();
    },
  };
  for (const button of section.querySelectorAll("[data-action]")) button.onclick = actions[button.dataset.action];
  addEventListener("resize", actions.fit);
  // The wheel scrolls the page until the picture is clicked.
  container.addEventListener("pointerdown", () => view.userZoomingEnabled(true));
  container.addEventListener("pointerleave", () => {
    view.userZoomingEnabled(false);
    view.emit("mouseout");
  });
  view.on("mouseout", hideTip);
  actions.fit();
  return view;
}

const placed = (box, index) => ({ data: { id: `${index}`, ...box }, position: { x: box.x, y: box.y } });

function drawNetwork(section, network) {
  const { nodes, lines } = network;
  const elements = [
    ...nodes.map(placed),
    ...lines.map((line) => ({ data: { ...line, source: `${line.source}`, target: `${line.target}` } })),
  ];
  // Zooming in spreads the nodes out and keeps their size, which makes room for more labels.
  let spread = 1;
  const pixels = (size) => () => size / spread;
  const view = graphView(section, network, elements, [
    {
      selector: "node",
      style: {
        shape: (node) => (node.data("width") > 2.01 * network.corner_radius ? "round-rectangle" : "ellipse"),
        "corner-radius": () => `${network.corner_radius / spread}px`,
        width: (node) => node.data("width") / spread,
        height: (node) => node.data("height") / spread,
        "z-index": (node) => Number(node.data("reveal") <= spread),
        "background-color": "data(colour)",
        "border-color": palette.rim,
        "border-width": pixels(Math.min(1, network.corner_radius / 9)),
        label: (node) => (node.data("reveal") <= spread ? node.data("label") : ""),
        "font-size": pixels(network.font_size),
        "line-height": 1.1,
        "text-valign": network.inside ? "center" : "bottom",
        "text-margin-y": pixels(network.inside ? 0 : 2),
        "text-outline-color": "white",
        "text-outline-width": pixels(network.inside ? 0 : 2),
      },
    },
    {
      selector: "edge",
      style: {
        "curve-style": "straight",
        width: (edge) => edge.data("width") / spread,
        "line-color": "data(colour)",
        "line-style": (edge) => (edge.data("dashed") ? "dashed" : "solid"),
        opacity: "data(opacity)",
        "target-arrow-shape": network.directed ? "triangle" : "none",
        "target-arrow-color": "data(colour)",
      },
    },
    { selector: "node.faded", style: { opacity: 0.2 } },
    { selector: "edge.faded", style: { opacity: 0.04 } },
    { selector: "node.near", style: { label: "data(label)", "z-index": 2 } },
    { selector: "edge.near", style: { opacity: 0.9 } },
    { selector: "node.chosen", style: { "border-width": pixels(2.5), "border-color": palette.ink, "z-index": 3 } },
    { selector: "edge.weak", style: { display: "none" } },
  ]);
  let pending;
  view.on("zoom", () => {
    clearTimeout(pending);
    pending = setTimeout(() => {
      spread = Math.max(1, view.zoom());
      view.style().update();
    }, 60);
  });

  let found = view.collection();
  const shownEdges = (ends) => ends.connectedEdges().not(".weak");
  function highlight(chosen) {
    const near = chosen.union(shownEdges(chosen)).union(shownEdges(chosen).connectedNodes());
    view.batch(() => {
      view.elements().removeClass("faded near chosen");
      if (chosen.empty()) return;
      view.elements().not(near).addClass("faded");
      near.addClass("near");
      chosen.addClass("chosen");
    });
  }

  const search = section.querySelector("input[type=search]");
  const [weight, frequency] = section.querySelectorAll("input[type=range]");
  function filter() {
    const leastWeight = Number(weight?.value ?? 0);
    const leastFrequency = Number(frequency?.value ?? 0);
    if (weight) weight.nextElementSibling.value = leastWeight.toFixed(2);
    if (frequency) frequency.nextElementSibling.value = `${leastFrequency}%`;
    const isWeak = (edge) => Math.abs(edge.weight) < leastWeight - 1e-9 || edge.frequency < leastFrequency / 100;
    view.batch(() => view.edges().forEach((edge) => void edge.toggleClass("weak", isWeak(edge.data("edge")))));
    const text = search.value.trim().toLowerCase();
    const matching = (test) => view.nodes().filter((node) => text && test(node.data("name").toLowerCase()));
    found = matching((name) => name === text);
    if (found.empty()) found = matching((name) => name.includes(text));
    const edges = `${counted(view.edges().not(".weak").length)} of ${counted(lines.length)} edges`;
    section.querySelector(".count").textContent = text ? `${edges}; ${counted(found.length)} found` : edges;
    highlight(found);
  }
  if (weight) weight.max = Math.abs(lines.at(-1).edge.weight);
  for (const input of section.querySelectorAll("input")) input.oninput = filter;
  filter();

  const number = (edge, value) => (edge.signed && value > 0 ? "+" : "") + value.toFixed(3);
  // Restyling every element takes too long for a moving pointer in a large network. There, click.
  const followsPointer = elements.length <= 3000;
  view.on("mouseover", "node", ({ target, originalEvent }) => {
    const name = target.data("name");
    const edges = shownEdges(target).map((line) => line.data("edge"));
    edges.sort((one, other) => Math.abs(other.weight) - Math.abs(one.weight));
    const describe = (edge) => `${network.weighted ? number(edge, edge.weight) : ""} ${edge.a === name ? edge.b : edge.a}`;
    showTip(originalEvent, [name, ...edges.slice(0, 8).map(describe), edges.length > 8 && `and ${edges.length - 8} more`]);
    if (followsPointer) highlight(target);
  });
  view.on("mouseout", () => followsPointer && highlight(found));
  view.on("tap", ({ target }) => {
    search.value = target !== view && target.isNode() ? target.data("name") : "";
    filter();
  });
  view.on("mouseover", "edge", ({ target, originalEvent }) => {
    const edge = target.data("edge");
    showTip(originalEvent, [
      `${edge.a} ${network.directed ? "→" : "–"} ${edge.b}`,
      network.weighted && `weight ${number(edge, edge.weight)}`,
      edge.evidence !== null && `evidence ${edge.evidence.toFixed(1)}`,
      edge.frequency !== null && `in ${Math.round(100 * edge.frequency)}% of resamples`,
      edge.low !== null && `95% interval ${number(edge, edge.low)} to ${number(edge, edge.high)}`,
    ]);
  });
  return view;
}

function drawTree(section, tree) {
  const elements = [
    ...tree.boxes.map(placed),
    ...tree.links.map(([source, target]) => ({ data: { source: `${source}`, target: `${target}` } })),
  ];
  const view = graphView(section, tree, elements, [
    {
      selector: "node",
      style: {
        shape: "round-rectangle",
        width: "data(width)",
        height: "data(height)",
        "background-color": "data(colour)",
        "border-color": palette.rim,
        "border-width": 1,
        label: "data(label)",
        "font-size": tree.font_size,
        "line-height": 1.2,
        "text-valign": "center",
      },
    },
    {
      selector: "edge",
      style: {
        "curve-style": "taxi",
        "taxi-direction": tree.sideways ? "rightward" : "downward",
        "taxi-turn": `${-tree.elbow}px`,
        "taxi-turn-min-distance": 1,
        width: 1.2,
        "line-color": palette.rim,
      },
    },
  ]);
  view.on("mouseover", "node", ({ target, originalEvent }) => {
    const members = target.data("members");
    showTip(originalEvent, [`${members.length} variable${members.length === 1 ? "" : "s"}`, members.join(", ")]);
  });
  return view;
}

function rampColour(share) {
  const place = share * (palette.ramp.length - 1);
  const step = Math.min(Math.floor(place), palette.ramp.length - 2);
  const channel = (colour, start) => parseInt(colour.slice(start, start + 2), 16);
  const mixed = (start) =>
    channel(palette.ramp[step], start) * (1 - place + step) + channel(palette.ramp[step + 1], start) * (place - step);
  return `rgb(${[1, 3, 5].map(mixed).map(Math.round)})`;
}

function drawHeatMap(section, heat) {
  const canvas = section.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const side = heat.labels.length;
  const font = `${heat.ticks.length <= 30 ? 12 : 10}px ${FONT}`;
  const SHARPNESS = 2;
  const cell = Math.min(48, Math.ceil((SHARPNESS * (side <= 30 ? 500 : 700)) / side) / SHARPNESS);
  const size = cell * side;
  pen.font = font;
  const left = Math.ceil(Math.max(0, ...heat.ticks.map(([, text]) => pen.measureText(text).width))) + 10;
  const top = 24;
  const width = left + size + 110;
  Object.assign(canvas, { width: SHARPNESS * width, height: SHARPNESS * (top + size + left) });
  canvas.style.width = `${width}px`;
  pen.scale(SHARPNESS, SHARPNESS);
  pen.translate(left, top);

  const values = new Map();
  const [rows, columns, logs] = heat.values;
  logs.forEach((value, index) => {
    pen.fillStyle = rampColour(Math.max(0, (value - heat.low) / (heat.high - heat.low)));
    for (const [row, column] of [[rows[index], columns[index]], [columns[index], rows[index]]]) {
      pen.fillRect(column * cell, row * cell, cell, cell);
      values.set(row * side + column, value);
    }
  });
  pen.fillStyle = palette.rule;
  for (const border of heat.borders) {
    pen.fillRect(border * cell - 0.25, 0, 0.5, size);
    pen.fillRect(0, border * cell - 0.25, size, 0.5);
  }
  Object.assign(pen, { strokeStyle: palette.ink, lineWidth: cell > 8 ? 1 : 0.5 });
  for (const outline of [...heat.outlines, [0, 0, side, side]]) pen.strokeRect(...outline.map((at) => at * cell));

  Object.assign(pen, { font, fillStyle: palette.ink, textAlign: "right", textBaseline: "middle" });
  for (const [place, text] of heat.ticks) pen.fillText(text, -6, place * cell);
  pen.rotate(-Math.PI / 2);
  for (const [place, text] of heat.ticks) pen.fillText(text, -size - 6, place * cell);
  pen.rotate(Math.PI / 2);

  const length = Math.min(size, 260);
  Object.assign(pen, { font: `12px ${FONT}`, textAlign: "left" });
  pen.fillText("log₁₀ |Γ|", size + 24, -14);
  const step = [0.25, 0.5, 1, 2, 5, 10, 100].find((gap) => (heat.high - heat.low) / gap <= length / 30) ?? 200;
  for (let value = Math.ceil(heat.low / step) * step; value <= heat.high; value += step) {
    pen.fillText(`${value}`.replace("-", "−"), size + 44, (length * (heat.high - value)) / (heat.high - heat.low));
  }
  pen.fillStyle = pen.createLinearGradient(0, length, 0, 0);
  palette.ramp.forEach((colour, index) => pen.fillStyle.addColorStop(index / (palette.ramp.length - 1), colour));
  pen.fillRect(size + 24, 0, 14, length);

  canvas.onpointerleave = hideTip;
  canvas.onpointermove = (event) => {
    const shrink = width / canvas.clientWidth;
    const column = Math.floor((event.offsetX * shrink - left) / cell);
    const row = Math.floor((event.offsetY * shrink - top) / cell);
    if (!(row in heat.labels && column in heat.labels)) return hideTip();
    const magnitude = 10 ** (values.get(row * side + column) ?? -Infinity);
    showTip(event, [`|Γ| = ${Number(magnitude.toPrecision(3))}`, heat.labels[row], heat.labels[column]]);
  };
}

function drawTable(section, [header, rows, total]) {
  const STARTS_AS_NUMBER = /^[-+]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?(%|$| to )/;
  const text = (cell) => `${typeof cell === "number" && !Number.isInteger(cell) ? Number(cell.toPrecision(6)) : (cell ?? "")}`;
  const numeric = header.map((_, at) => rows.every((row) => !text(row[at]) || STARTS_AS_NUMBER.test(row[at])));
  const empty = header.map((_, at) => rows.every((row) => !text(row[at])));
  const valueOf = (cell) => (text(cell) ? parseFloat(`${cell}`.replaceAll(",", "")) : -Number.MAX_VALUE);
  const { compare } = new Intl.Collator("en", { numeric: true });
  const search = section.querySelector("input");
  const more = section.querySelector("[data-action=more]");
  let shown = rows.length <= 30 ? 30 : 20;

  function cellOf(tag, at, content) {
    const cell = document.createElement(tag);
    cell.classList.toggle("number", numeric[at]);
    cell.hidden = empty[at];
    cell.append(content);
    return cell;
  }
  function render() {
    const wanted = search.value.trim().toLowerCase();
    const matches = wanted ? rows.filter((row) => row.some((cell) => text(cell).toLowerCase().includes(wanted))) : rows;
    const body = section.querySelector("tbody");
    body.replaceChildren();
    for (const row of matches.slice(0, shown)) body.insertRow().append(...row.map((cell, at) => cellOf("td", at, text(cell))));
    more.hidden = matches.length <= shown;
    const cut = total > rows.length ? `. The page holds the first ${counted(rows.length)} of ${counted(total)}.` : "";
    section.querySelector(".count").textContent = `${counted(body.rows.length)} of ${counted(matches.length)} rows${cut}`;
  }

  const heads = header.map((name, at) => {
    const head = cellOf("th", at, Object.assign(document.createElement("button"), { textContent: name }));
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((one, other) => sign * (numeric[at] ? valueOf(one[at]) - valueOf(other[at]) : compare(one[at], other[at])));
      render();
    };
    return head;
  });
  section.querySelector("thead tr").append(...heads);
  search.hidden = rows.length <= 5;
  search.oninput = render;
  more.onclick = () => {
    shown *= 4;
    render();
  };
  render();
}

tables.forEach((table, index) => drawTable(document.getElementById(`table-${index}`), table));
// The bars of the marginals are plain HTML.
for (const [name, draw] of Object.entries({ network: drawNetwork, gamma: drawHeatMap, tree: drawTree })) {
  const section = document.getElementById(name);
  if (section) section.view = draw(section, pictures[name]);
}
