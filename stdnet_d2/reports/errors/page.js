// Shows the mistakes of one kind, a page at a time. gallery.py says what a mistake holds.
const PAGE = 24;
const { videos, kinds } = JSON.parse(document.getElementById("gallery").textContent);
const control = (name) => document.querySelector(`.controls [name=${name}]`);
const crops = document.querySelector(".crops");
let first = 0;

function make(name, attributes, ...children) {
  const isSvg = ["svg", "image", "rect"].includes(name);
  const element = document.createElementNS(
    `http://www.w3.org/${isSvg ? "2000/svg" : "1999/xhtml"}`, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function figure([video, frame, words, box, window, labels, detections, picture], kind) {
  const outline = (style) => ([x, y, width, height]) => make("rect", { x, y, width, height, class: style });
  const [left, top, width, height] = box.map(Math.round);
  const caption = make("figcaption", {}, words, make("small", {}, `${videos[video]}, frame ${frame}`),
    make("small", {}, `${width}×${height} px at ${left}, ${top}`));
  if (!window) return make("figure", {}, caption);
  const [x, y, side] = window;
  const parts = picture ? [make("image", { href: picture, x, y, width: side, height: side })] : [];
  parts.push(...labels.map(outline("label")), ...detections.map(outline("detection")));
  parts.push(outline(`subject ${kind === "missed" ? "label" : "detection"}`)(box));
  return make("figure", {}, make("svg", { viewBox: `${x} ${y} ${side} ${side}` }, ...parts), caption);
}

function show(start) {
  const kind = control("kind").value;
  const video = control("video").value;
  const rows = kinds[kind].filter((row) => video === "" || row[0] === +video);
  const page = rows.slice((first = start), first + PAGE);
  crops.replaceChildren(...page.map((row) => figure(row, kind)));
  control("earlier").disabled = first === 0;
  control("later").disabled = first + PAGE >= rows.length;
  document.querySelector("output").value =
    rows.length ? `${first + 1} to ${first + page.length} of ${rows.length}` : "none";
}

control("kind").oninput = control("video").oninput = () => show(0);
control("earlier").onclick = () => show(first - PAGE);
control("later").onclick = () => show(first + PAGE);
show(0);
