const viewer = { map: null, views: {}, pen: null };

// Only close up, where single plants can be seen.
function plantLayer(map) {
  const group = L.layerGroup();
  async function redraw() {
    const plants = map.getZoom() < 23 ? [] : await (await fetch(`/plants?box=${map.getBounds().toBBoxString()}`)).json();
    group.clearLayers();
    const radius = Math.max(2, 2 ** (map.getZoom() - 21.5));
    plants.forEach(([lat, lng, color]) => group.addLayer(L.circleMarker([lat, lng], { color, radius, weight: 2, fill: false, interactive: false })));
  }
  return group.on("add", () => map.on("moveend", redraw) && redraw()).on("remove", () => map.off("moveend", redraw));
}

function panelOn(map) {
  const parts = Object.fromEntries(["choices", "legend", "spot", "switches"].map((name) => [name, element("section", name)]));
  const [card, folded] = [element("div", "card"), element("details")];
  folded.append(element("summary", "", "What is drawn"), parts.switches);
  card.append(parts.choices, parts.legend, parts.spot, folded);
  L.DomEvent.disableClickPropagation(card).disableScrollPropagation(card).on(card, "mousemove keyup", L.DomEvent.stopPropagation);
  Object.assign(L.control({ position: "topright" }), { onAdd: () => card }).addTo(map);
  L.control.scale().addTo(map);
  return parts;
}

viewer.show = async (holder, subject, withResults) => {
  const map = (viewer.map = holder.map);
  const data = await (await fetch(`/view?results=${withResults}`)).json();
  const view = viewer.views[(subject += JSON.stringify(data.bounds))];
  if (view) map.setView(...view, { animate: false });
  else if (data.bounds) map.fitBounds(data.bounds, { paddingTopLeft: [20, 20], paddingBottomRight: [250, 20], animate: false });
  map.on("moveend", () => (viewer.views[subject] = [map.getCenter(), map.getZoom()]));
  const tiles = (url, pane) => L.tileLayer(url, { maxZoom: 27, bounds: data.imagery?.bounds, pane });
  const parts = panelOn(map);
  await explore(map, data, parts, data.imagery && tiles(data.imagery.url, "imagery"));
  if (data.exclusions) L.geoJSON(data.exclusions, { style: { color: "#d55e00", weight: 1.5, fillOpacity: data.zones ? 0 : 0.4 }, interactive: false }).addTo(map);
  data.masks.forEach(({ label, url }) => parts.switches.append(switched(map, label, tiles(url, "overlayPane").setOpacity(0.55), false)));
  if (data.hasPlants) parts.switches.append(switched(map, "Plants, close up", plantLayer(map), true));
  map.on("kept", ({ place, photo }) => {
    if (photo) {
      const href = `/photo?name=${encodeURIComponent(photo.name)}`;
      parts.spot.append(Object.assign(element("a", "", "Open the photo"), { href, target: "_blank" }));
    }
    if (viewer.pen?.enabled()) return;
    const zone = featureAt(data.zones?.shapes, place)?.properties.fid;
    holder.$emit("spot", { latitude: place.lat, longitude: place.lng, photo: photo?.name, zone });
  });
  map.on("draw:created", ({ layer }) => holder.$emit("drawn", layer.toGeoJSON(9).geometry));
  holder.$el.dataset.drawn = "";
};

// With the keyboard, the arrows move the map, and Enter puts a corner at its middle.
viewer.draw = ({ map }, isLine) => {
  viewer.pen?.disable();
  const pen = (viewer.pen = new L.Draw[isLine ? "Polyline" : "Polygon"](map, { shapeOptions: { color: "#d4006a" }, showLength: false }));
  const onKey = ({ originalEvent: { key } }) => (key === "Enter" ? pen.addVertex(map.getCenter()) : key === "f" && pen.completeShape());
  map.on("keypress", onKey).once("draw:drawstop", () => map.off("keypress", onKey));
  pen.enable();
};
