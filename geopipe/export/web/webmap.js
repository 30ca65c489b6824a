function paragraphs(lines, className) {
  return lines.filter(Boolean).map((line) => element("p", className, line));
}

function folded(title, parts) {
  const box = element("details");
  box.append(element("summary", "", title), ...parts);
  box.hidden = !parts.length;
  return box;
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

async function showSurvey(map, data) {
  const parts = layOut(data);
  map.invalidateSize().fitBounds(data.cells.bounds, { padding: [16, 16] });
  const imagery = data.imagery && L.imageOverlay(data.imagery.url, data.imagery.bounds, { pane: "imagery" });
  await explore(map, data, parts, imagery);
  document.body.dataset.drawn = Math.round(performance.now());
}
