// What has been taught, with the advice on it.

import { blank, button, card, h, remembered } from "./dom.js";
import { teachFromFiles } from "./drop.js";
import { byName, count, withPose } from "./words.js";

const TILES = 48;
const SEARCH_FROM = 13;
const NOTES = 3;
const FIND = "Find an object";

const sources = ({ photos, surface, samples, marks }) =>
  [samples > 1 ? count(samples, "sample") : photos && count(photos, "photo"), surface && "surface"]
    .concat(marks && count(marks, "mark"))
    .filter(Boolean)
    .join(", ");

/** One entry for each object and resting pose, with the count of its samples. */
function firsts(entries) {
  const groups = Map.groupBy(entries, (entry) => JSON.stringify([entry.name, entry.resting_pose]));
  return [...groups.values()].map((own) => ({ ...own[0], samples: own.length }));
}

function tile(entry, rig, warned, free, interest, act) {
  const name = withPose(entry.name, entry.resting_pose);
  // The address differs while the rig is away, so a picture that failed then is fetched again.
  const src = `thumbnail?${new URLSearchParams({ rig: rig.name, entry: entry.id, ...(rig.online ? {} : { away: 1 }) })}`;
  const wanted = { type: "checkbox", checked: interest?.includes(entry.name), onchange: () => act.want(entry.name) };
  return h(
    "li",
    { key: entry.id, class: warned ? "warned" : null },
    h(
      "div.thumb",
      h("span", { "aria-hidden": true }, [...entry.name].slice(0, 2).join("")),
      h("img", { src, alt: "", loading: "lazy" }),
    ),
    h("bdi.name", { title: name }, name),
    h("small", sources(entry)),
    interest && h("label.check", h("input", { ...wanted, "aria-label": `Look for ${name}` }), "Look for"),
    button(".forget", free, () => act.forget(entry), { "aria-label": `Forget ${name}`, title: "Forget" }, "×"),
  );
}

function advice(notes) {
  const list = (some) =>
    h(
      "ul.advice",
      some.map((note) => h("li", note.text)),
    );
  return [
    list(notes.slice(0, NOTES)),
    notes.length > NOTES && h("details", h("summary", `${notes.length - NOTES} more`), list(notes.slice(NOTES))),
  ];
}

/** `interest` is null on a turntable, where every object is of interest. */
export const library = remembered((listing, name, online, free, search, interest, act) => {
  const [entries, notes] = [firsts(listing?.entries ?? []), listing?.advice ?? []];
  const searchable = entries.length >= SEARCH_FROM;
  const matches = (text) => !searchable || text.toLowerCase().includes(search.trim().toLowerCase());
  const found = entries.filter((entry) => matches(entry.name)).sort((a, b) => byName(a.name, b.name));
  const warned = new Set(notes.flatMap((note) => note.objects));
  const oninput = ({ target }) => act.choose({ search: target.value });
  const tiles = found
    .slice(0, TILES)
    .map((each) => tile(each, { name, online }, warned.has(each.name), free, interest, act));
  return card(
    "library",
    "Library",
    [
      h("p", count(new Set(entries.map((entry) => entry.name)).size, "object")),
      button("", free, teachFromFiles, { title: "Or drop a video or photos on the page" }, "From files…"),
      searchable &&
        // With its value, or a box that is drawn anew would look empty and still filter.
        h("input", { type: "search", value: search, placeholder: FIND, "aria-label": FIND, oninput }),
    ],
    advice(notes.filter((note) => !note.objects.length || note.objects.some(matches))),
    tiles.length
      ? h("ul.tiles", tiles)
      : blank(entries.length ? "No object has such a name." : "Nothing has been taught yet."),
    found.length > TILES && h("footer", `${found.length - TILES} more; find them by name.`),
  );
});
