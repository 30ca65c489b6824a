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

function linesOf(lines) {
  const box = element("div");
  box.append(...lines.map((line) => element("div", "", line)));
  return box;
}

function escaped(text) {
  return element("span", "", text).innerHTML;
}

function valueAt(layer, cell) {
  layer.decoded ??= new Uint16Array(bytesOf(layer.levels).buffer);
  const level = cell ? layer.decoded[cell - 1] : 0;
  return level ? layer.offset + level * layer.step : null;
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
    const value = valueAt(layer, numbers.cells[i]);
    if (value !== null) pixels[i] = colours[Math.max(0, Math.min(255, (255 * (value - low)) / (high - low))) | 0];
  }
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

function rampLegend(layer) {
  const ramp = element("div", "ramp");
  ramp.style.background = `linear-gradient(to right, ${layer.ramp.join(",")})`;
  const [low, high] = layer.range;
  const ticks = element("div", "ticks");
  ticks.append(...[low, (low + high) / 2, high].map((value) => element("span", "", value.toFixed(layer.decimals))));
  return [element("b", "", layer.title), ramp, ticks];
}

function zoneLegend(zones) {
  const rows = zones.legend.map(([colour, label]) => {
    const row = element("div", "", label);
    row.prepend(element("i"));
    row.firstChild.style.background = colour;
    return row;
  });
  return [element("b", "", zones.title), ...rows];
}

function shapes(collection, style) {
  return L.geoJSON(collection, {
    style,
    onEachFeature: (feature, shape) => shape.bindTooltip(() => linesOf(feature.properties.lines), { sticky: true }),
  });
}

function photoMarkers(photos) {
  const style = { radius: 4, color: "#222", weight: 1, fillColor: "#fff", fillOpacity: 1, bubblingMouseEvents: false };
  return L.featureGroup(photos.map((photo) => L.circleMarker(photo.place, style).bindPopup(() => {
    const box = linesOf(photo.lines);
    if (photo.thumbnail) box.append(Object.assign(element("img", "thumbnail"), { src: `data:image/jpeg;base64,${photo.thumbnail}` }));
    return box;
  }, { minWidth: 150 })));
}

async function showSurvey(map, data) {
  const bounds = L.latLngBounds(data.cells.bounds);
  const isNarrow = window.innerWidth < 800;
  map.fitBounds(bounds, { paddingTopLeft: [20, 20], paddingBottomRight: [isNarrow ? 20 : 340, 20] });
  const numbers = await cellNumbers(data.cells.numbers);
  const canvas = Object.assign(element("canvas"), { width: numbers.width, height: numbers.height });
  map.createPane("imagery").style.zIndex = 300;
  map.createPane("cells").style.zIndex = 350;
  const cellOverlay = L.svgOverlay(canvas, bounds, { className: "pixels", opacity: 0.85, pane: "cells" });
  const legend = Object.assign(L.control({ position: "bottomright" }), { onAdd: () => element("div", "legend") }).addTo(map);
  let current = null;

  const choices = {};
  const overlays = {};
  function choice(title, layer, legendOf, quantity = null) {
    choices[escaped(title)] = layer.on("add", () => {
      current = quantity;
      legend.getContainer().replaceChildren(...legendOf());
      legend.getContainer().hidden = !legend.getContainer().firstChild;
      if (quantity) paint(canvas, numbers, quantity);
      if (quantity) cellOverlay.addTo(map);
      else cellOverlay.remove();
      Object.values(overlays).forEach((overlay) => map.hasLayer(overlay) && overlay.bringToFront());
    });
  }
  if (data.zones) {
    const style = (zone) => ({ color: "#333", weight: 1, fillColor: zone.properties.colour, fillOpacity: 0.85 });
    choice(data.zones.title, shapes(data.zones.shapes, style), () => zoneLegend(data.zones));
  }
  data.cells.layers.forEach((layer) => choice(layer.title, L.layerGroup(), () => rampLegend(layer), layer));
  choice("No measure", L.layerGroup(), () => []);
  Object.values(choices)[0].addTo(map);

  if (data.imagery) overlays.Imagery = L.imageOverlay(data.imagery.url, data.imagery.bounds, { pane: "imagery" });
  overlays.Fields = L.geoJSON(data.fields, { style: { color: "#111", weight: 2, fill: false }, interactive: false });
  if (data.plots) overlays.Plots = L.geoJSON(data.plots, { style: { color: "#111", weight: 1, fill: false }, interactive: false });
  if (data.photos.length) overlays.Photos = photoMarkers(data.photos);
  Object.values(overlays).forEach((overlay) => overlay.addTo(map));
  // Off until asked for: fetching tiles tells their server where the field is.
  overlays["Street map (online)"] = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", {
    maxNativeZoom: 19, maxZoom: 28, attribution: "© OpenStreetMap contributors",
  });
  L.control.layers(choices, overlays, { collapsed: isNarrow }).addTo(map);

  const tooltip = L.tooltip({ direction: "top" });
  const [topLeft, bottomRight] = [bounds.getNorthWest(), bounds.getSouthEast()].map((corner) => map.project(corner, 0));
  map.on("mousemove click", (event) => {
    const place = map.project(event.latlng, 0).subtract(topLeft).unscaleBy(bottomRight.subtract(topLeft));
    const cell = bounds.contains(event.latlng)
      ? numbers.cells[Math.floor(place.y * numbers.height) * numbers.width + Math.floor(place.x * numbers.width)]
      : 0;
    if (!current || !cell) return tooltip.remove();
    const value = valueAt(current, cell);
    const sd = data.cells.layers.find((layer) => layer.column === `${current.column}_sd`);
    const spread = sd && value !== null ? ` ± ${valueAt(sd, cell)?.toFixed(sd.decimals)}` : "";
    const text = value === null ? "No estimate" : `${value.toFixed(current.decimals)}${spread} ${current.unit}`;
    tooltip.setLatLng(event.latlng).setContent(linesOf([data.cells.names?.[cell - 1], text].filter(Boolean))).addTo(map);
  });
  document.body.dataset.drawn = Math.round(performance.now());
}
