// Ties each track's path, bar and entry together, and filters and sorts them.
const control = (name) => document.querySelector(`.controls [name=${name}]`);
const tracks = [];
let chosen = [];

function choose(parts) {
  for (const part of chosen) part.classList.remove("chosen");
  for (const part of (chosen = parts)) part.classList.add("chosen");
}

for (const section of document.querySelectorAll("section")) {
  const byId = new Map();
  for (const part of section.querySelectorAll("[data-id]")) {
    byId.set(part.dataset.id, [...(byId.get(part.dataset.id) ?? []), part]);
  }
  for (const parts of byId.values()) {
    const [path, bar, entry] = parts;
    for (const part of parts) part.onpointermove = () => choose(parts);
    path.onclick = bar.onclick = () => {
      choose(parts);
      entry.scrollIntoView({ block: "center" });
    };
    tracks.push({ parts, entry, facts: entry.dataset });
  }
}

function filter() {
  const name = control("class").value;
  let shown = 0;
  for (const { parts, facts } of tracks) {
    const fits = (!name || facts.class === name) && +facts.duration >= +control("shortest").value;
    for (const part of parts) part.toggleAttribute("hidden", !fits);
    shown += fits;
  }
  document.querySelector("output").value = `${shown} of ${tracks.length} shown`;
}

function sort() {
  const key = control("order").value;
  const sign = key === "start" ? 1 : -1;
  tracks.sort((a, b) => sign * (a.facts[key] - b.facts[key]));
  for (const { entry } of tracks) entry.parentNode.append(entry);
}

control("class").oninput = control("shortest").oninput = filter;
control("order").oninput = sort;
filter();
