function control(label, properties, onChange) {
  const input = Object.assign(element("input"), properties, { oninput: () => onChange(input) });
  const row = element("label", properties.type, label);
  row.prepend(input);
  return row;
}

function paragraphs(lines, className) {
  return lines.filter(Boolean).map((line) => element("p", className, line));
}

function folded(title, parts) {
  const box = element("details");
  box.append(element("summary", "", title), ...parts);
  box.hidden = !parts.length;
  return box;
}

function jpeg(base64, alt) {
  return Object.assign(element("img", "thumbnail"), { src: `data:image/jpeg;base64,${base64}`, alt });
}

const WORDS = [
  "Likely: nine times in ten, the true value lies in this range. A figure with ± means the same.",
  "Provisional: the numbers come from the pictures alone, and have not been checked against cuts or counts from this site.",
];

function layOut(data) {
  document.title = [data.title, ...data.facts].join(" · ");
  document.documentElement.lang = "en";
  const [header, panel] = [element("header"), element("aside")];
  header.append(element("h1", "", data.title), element("span", "", data.facts.join(" · ")));
  const parts = Object.fromEntries(["spot", "choices", "legend", "switches", "decision"].map((name) => [name, element("section", name)]));
  parts.decision.append(...paragraphs(data.decision), ...paragraphs([data.warning], "warning"));
  parts.spot.ariaLive = "polite";
  const pictures = data.pictures.jpegs.map((each) => jpeg(each, "Counted plants"));
  const evidence = folded("What the survey found", [...paragraphs(data.findings), ...(pictures.length ? [...paragraphs([data.pictures.caption]), ...pictures] : [])]);
  evidence.open = pictures.length > 0;
  panel.append(...Object.values(parts), evidence, folded("How sure the numbers are", paragraphs(data.sureness)), folded("What the words mean", paragraphs(WORDS)));
  document.body.prepend(header);
  document.body.append(panel);
  return parts;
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

async function showSurvey(map, data) {
  const parts = layOut(data);
  map.options.preferCanvas = true;
  map.invalidateSize().fitBounds(data.cells.bounds, { padding: [16, 16] });
  map.createPane("imagery").style.zIndex = 300;
  const colours = map.createPane("colours");
  colours.style.zIndex = 350;
  const picture = await cellPicture(map, data.cells, "colours");
  const zones = data.zones && zoneShapes(data.zones, "colours");
  if (data.imagery) L.imageOverlay(data.imagery.url, data.imagery.bounds, { pane: "imagery" }).addTo(map);
  outlines(data.fields, "#111", 2).addTo(map);
  if (data.plots) outlines(data.plots, "#111", 1).addTo(map);
  data.marked.forEach((each) => outlines(each.shapes, each.colour, 3).addTo(map));

  const pin = L.circleMarker([0, 0], { radius: 7, color: "#d4006a", weight: 3, fill: false, interactive: false });
  let [current, place, photo] = [{}, null, null];
  function read(where = place, chosen = photo) {
    const layers = data.cells.layers.filter((layer) => layer === current || data.leads.includes(layer.column));
    const found = where ? readings(data, layers, picture.cellAt(where), where) : [];
    if (chosen) found.push(element("b", "", chosen.name), ...chosen.lines.map((line) => element("div", "", line)));
    if (chosen?.thumbnail) found.push(jpeg(chosen.thumbnail, chosen.name));
    parts.spot.replaceChildren(...(found.length ? found : [element("div", "hint", "Point at the map, or tap it, to read a spot.")]));
  }
  function keep(where, chosen = null) {
    [place, photo] = [where, chosen];
    pin.setLatLng(where).addTo(map);
    read();
  }
  map.on("mousemove", (event) => photo || read(event.latlng)).on("mouseout", () => read());
  map.on("click", (event) => keep(event.latlng));
  map.on("keyup", (event) => event.originalEvent.key === "Enter" && keep(map.getCenter()));

  addChoices(parts.choices, data, (layer) => {
    current = layer;
    picture.show(layer.values && layer);
    if (layer === data.zones) zones.addTo(map);
    else zones?.remove();
    const key = layer === data.zones ? zoneLegend(layer) : layer.values ? rampLegend(layer) : [];
    parts.legend.replaceChildren(...key, ...data.marked.map((each) => swatch(each.label, { border: `3px solid ${each.colour}` })));
    read();
  });
  const switched = (label, layer, checked) => {
    if (checked) layer.addTo(map);
    return control(label, { type: "checkbox", checked }, (input) => (input.checked ? layer.addTo(map) : layer.remove()));
  };
  // Off until asked for: fetching tiles tells their server where the field is.
  const streets = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", { maxNativeZoom: 19, maxZoom: 28, attribution: "© OpenStreetMap contributors" });
  parts.switches.append(
    control("Opacity", { type: "range", min: 0, max: 100, value: 100 }, (input) => {
      colours.style.opacity = input.value / 100;
      parts.legend.style.setProperty("--opacity", input.value / 100);
    }),
    switched("Paddock names", nameLabels(map, data.fields), !data.plots),
    ...(data.photos.length ? [switched("Photos", photoMarkers(data.photos, (each) => keep(L.latLng(each.place), each)), true)] : []),
    switched("Street map (online)", streets, false),
  );
  document.body.dataset.drawn = Math.round(performance.now());
}
