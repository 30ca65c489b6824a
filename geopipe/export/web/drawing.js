// Drawing a survey's layers on a Leaflet map, for map.html and the app.

// Users' text only ever reaches the page through textContent.
function element(tag, className, text) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text !== undefined) node.textContent = text;
  return node;
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function valueAt(packed, cell) {
  packed.decoded ??= new Uint16Array(bytesOf(packed.levels).buffer);
  const level = cell ? packed.decoded[cell - 1] : 0;
  return level ? packed.offset + level * packed.step : null;
}

function worded(layer, value) {
  const digits = { minimumFractionDigits: layer.decimals, maximumFractionDigits: layer.decimals, signDisplay: "negative" };
  return value.toLocaleString("en", digits) + (layer.unit.startsWith("%") ? "%" : "");
}

function rampColours(stops) {
  const context = Object.assign(element("canvas"), { width: 256, height: 1 }).getContext("2d");
  const gradient = context.createLinearGradient(0, 0, 256, 0);
  stops.forEach((colour, index) => gradient.addColorStop(index / (stops.length - 1), colour));
  context.fillStyle = gradient;
  context.fillRect(0, 0, 256, 1);
  return new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
}

async function cellNumbers(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  const { width, height } = image;
  const context = Object.assign(element("canvas"), { width, height }).getContext("2d");
  context.drawImage(image, 0, 0);
  const cells = new Uint32Array(context.getImageData(0, 0, width, height).data.buffer);
  return { width, height, cells: cells.map((pixel) => pixel & 0xffffff) };
}

function paint(canvas, numbers, layer) {
  const colours = rampColours(layer.ramp);
  const [low, high] = layer.range;
  const picture = new ImageData(numbers.width, numbers.height);
  const pixels = new Uint32Array(picture.data.buffer);
  for (let i = 0; i < pixels.length; i++) {
    const value = valueAt(layer.values, numbers.cells[i]);
    if (value !== null) pixels[i] = colours[Math.max(0, Math.min(255, (255 * (value - low)) / (high - low))) | 0];
  }
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

function rampLegend(layer) {
  const [low, high] = layer.range;
  const ramp = element("div", "ramp");
  ramp.style.background = `linear-gradient(to right, ${layer.ramp.join(",")})`;
  for (const value of layer.ticks) {
    ramp.appendChild(element("span", "", worded(layer, value))).style.left = `${(100 * (value - low)) / (high - low)}%`;
  }
  return [element("b", "", [layer.title, layer.unit].filter(Boolean).join(", ")), ramp];
}

function swatch(label, style) {
  const row = element("div", "swatch", label);
  row.prepend(element("i"));
  Object.assign(row.firstChild.style, style);
  return row;
}

function zoneLegend(zones) {
  return [element("b", "", zones.title), ...zones.legend.map(([label, colour]) => swatch(label, { background: colour }))];
}

function featureAt(collection, { lng, lat }) {
  const crosses = (ring) => ring.reduce((odd, [x, y], i) => {
    const [x0, y0] = ring.at(i - 1);
    return odd !== (y > lat !== y0 > lat && lng < x + ((x0 - x) * (lat - y)) / (y0 - y));
  }, false);
  return collection?.features.find(({ geometry: { type, coordinates } }) =>
    (type === "Polygon" ? coordinates : coordinates.flat()).filter(crosses).length % 2);
}

// A picture of the cells, which `show` colours by any one of their layers.
async function cellPicture(map, cells, pane) {
  const bounds = L.latLngBounds(cells.bounds);
  const numbers = await cellNumbers(cells.numbers);
  const canvas = Object.assign(element("canvas"), { width: numbers.width, height: numbers.height });
  const overlay = L.svgOverlay(canvas, bounds, { className: "pixels", pane });
  const [topLeft, bottomRight] = [bounds.getNorthWest(), bounds.getSouthEast()].map((corner) => map.project(corner, 0));
  return {
    show(layer) {
      if (!layer) return overlay.remove();
      paint(canvas, numbers, layer);
      overlay.addTo(map);
    },
    cellAt(place) {
      const { x, y } = map.project(place, 0).subtract(topLeft).unscaleBy(bottomRight.subtract(topLeft));
      return bounds.contains(place) ? numbers.cells[Math.floor(y * numbers.height) * numbers.width + Math.floor(x * numbers.width)] : 0;
    },
  };
}

// The place's name, its rate, and each layer's value with its range.
function readings(data, layers, cell, place) {
  const zone = featureAt(data.zones?.shapes, place)?.properties;
  const name = data.cells?.names?.[cell - 1] ?? featureAt(data.fields, place)?.properties.name;
  const lines = zone ? [`${data.zones.title}: ${[zone.label, zone.reason].filter(Boolean).join(", ")}`] : [];
  for (const layer of cell ? layers : []) {
    const value = valueAt(layer.values, cell);
    const ends = layer.ends?.map((end) => valueAt(end, cell)) ?? [null];
    const range = ends.includes(null) ? "" : ` (likely ${ends.map((end) => worded(layer, end)).join(" to ")})`;
    const unit = layer.unit.startsWith("%") ? "" : layer.unit && ` ${layer.unit}`;
    lines.push(`${layer.title}: ${value === null ? "no estimate" : worded(layer, value) + unit + range}`);
  }
  return lines.length ? [element("b", "", name ?? ""), ...lines.map((line) => element("div", "", line))] : [];
}

function zoneShapes(zones, pane) {
  const style = (zone) => ({ color: "#333", weight: 0.7, fillColor: zone.properties.colour, fillOpacity: 1 });
  return L.geoJSON(zones.shapes, { style, pane, renderer: L.canvas({ pane }), interactive: false });
}

function outlines(shapes, color, weight) {
  return L.geoJSON(shapes, { style: { color, weight, fill: false }, interactive: false });
}

// Each name shows once its paddock is wide enough on the screen to hold it.
function nameLabels(map, fields) {
  const labels = L.geoJSON(fields).getLayers().map((shape) => ({ name: shape.feature.properties.name, bounds: shape.getBounds() }));
  const group = L.layerGroup();
  const redraw = () => {
    group.clearLayers();
    for (const { name, bounds } of labels) {
      const widthPx = map.project(bounds.getNorthEast()).x - map.project(bounds.getSouthWest()).x;
      if (widthPx < 5 * Math.min(name.length, 16) || !map.getBounds().intersects(bounds)) continue;
      group.addLayer(L.tooltip({ permanent: true, direction: "center", className: "name" }).setLatLng(bounds.getCenter()).setContent(element("span", "", name)));
    }
  };
  return group.on("add", () => map.on("moveend", redraw) && redraw()).on("remove", () => map.off("moveend", redraw));
}

function photoMarkers(photos, onChosen) {
  const radius = L.Browser.mobile ? 6 : 4;
  const style = { radius, color: "#222", weight: 1, fillColor: "#fff", fillOpacity: 1, bubblingMouseEvents: false };
  return L.featureGroup(photos.map((photo, index) => L.circleMarker(photo.place, style).on("click", () => onChosen(photo, index))));
}

function control(label, properties, onChange) {
  const input = Object.assign(element("input"), properties, { oninput: () => onChange(input) });
  const row = element("label", properties.type, label);
  row.prepend(input);
  return row;
}

function jpeg(base64, alt) {
  return Object.assign(element("img", "thumbnail"), { src: `data:image/jpeg;base64,${base64}`, alt });
}

function addChoices(section, data, choose) {
  const leads = data.leads.flatMap((column) => data.cells.layers.filter((layer) => layer.column === column));
  const others = data.cells.layers.filter((layer) => !leads.includes(layer));
  const more = Object.assign(element("select"), { ariaLabel: "More layers", hidden: !others.length });
  more.append(new Option("More layers…", ""), ...others.map((layer, index) => new Option(layer.title, index)));
  more.oninput = () => {
    if (!more.value) return;
    section.querySelectorAll("input").forEach((input) => (input.checked = false));
    choose(others[more.value]);
  };
  const first = [data.zones, ...leads, data.imagery && { title: "Imagery" }].filter(Boolean);
  const radio = (layer, index) => control(layer.title, { type: "radio", name: "layer", checked: !index }, () => {
    more.value = "";
    choose(layer);
  });
  section.append(...first.map(radio), more);
  choose(first[0] ?? {});
}

function switched(map, label, layer, checked) {
  if (checked) layer.addTo(map);
  return control(label, { type: "checkbox", checked }, (input) => (input.checked ? layer.addTo(map) : layer.remove()));
}

// Draws all of `data`, and fills the `parts` with its controls, its legend and the reading at a spot.
async function explore(map, data, parts, imagery) {
  map.options.preferCanvas = true;
  map.createPane("imagery").style.zIndex = 300;
  const colours = map.createPane("colours");
  colours.style.zIndex = 350;
  const picture = data.cells && await cellPicture(map, data.cells, "colours");
  const zones = data.zones && zoneShapes(data.zones, "colours");
  imagery?.addTo(map);
  outlines(data.fields, "#111", 2).addTo(map);
  if (data.plots) outlines(data.plots, "#111", 1).addTo(map);
  data.marked.forEach((each) => outlines(each.shapes, each.colour, 3).addTo(map));

  const pin = L.circleMarker([0, 0], { radius: 7, color: "#d4006a", weight: 3, fill: false, interactive: false });
  let [current, place, photo] = [{}, null, null];
  function read(where = place, chosen = photo) {
    const layers = (data.cells?.layers ?? []).filter((layer) => layer === current || data.leads.includes(layer.column));
    const found = where ? readings(data, layers, picture?.cellAt(where), where) : [];
    if (chosen) found.push(element("b", "", chosen.name), ...chosen.lines.map((line) => element("div", "", line)));
    if (chosen?.thumbnail) found.push(jpeg(chosen.thumbnail, chosen.name));
    parts.spot.replaceChildren(...(found.length ? found : [element("div", "hint", "Point at the map, or tap it, to read a spot.")]));
  }
  function keep(where, chosen = null) {
    [place, photo] = [where, chosen];
    pin.setLatLng(where).addTo(map);
    read();
    map.fire("kept", { place, photo });
  }
  map.on("mousemove", (event) => photo || read(event.latlng)).on("mouseout", () => read());
  map.on("click", (event) => keep(event.latlng));
  map.on("keyup", (event) => event.originalEvent.key === "Enter" && keep(map.getCenter()));

  if (data.cells) addChoices(parts.choices, data, (layer) => {
    current = layer;
    picture?.show(layer.values && layer);
    if (layer === data.zones) zones.addTo(map);
    else zones?.remove();
    const key = layer === data.zones ? zoneLegend(layer) : layer.values ? rampLegend(layer) : [];
    parts.legend.replaceChildren(...key, ...data.marked.map((each) => swatch(each.label, { border: `3px solid ${each.colour}` })));
    read();
  });
  read();
  // Off until asked for: fetching tiles tells their server where the field is.
  const streets = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", { maxNativeZoom: 19, maxZoom: 28, attribution: "© OpenStreetMap contributors" });
  parts.switches.append(
    control("Opacity", { type: "range", min: 0, max: 100, value: 100 }, (input) => {
      colours.style.opacity = input.value / 100;
      parts.legend.style.setProperty("--opacity", input.value / 100);
    }),
    switched(map, "Paddock names", nameLabels(map, data.fields), !data.plots),
    ...(data.photos.length ? [switched(map, "Photos", photoMarkers(data.photos, (each) => keep(L.latLng(each.place), each)), true)] : []),
    switched(map, "Street map (online)", streets, false),
  );
}
