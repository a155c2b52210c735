// One object's belief: a row for each candidate, a column for each view, and a bar for the present.

import { blank, card, h } from "./dom.js";
import { chances } from "./run.js";
import { count, degrees, percent } from "./words.js";

const ROWS = 5;
const COLUMNS = 8;

/** The present leaders, with room made for whichever led an earlier view. */
function candidates(columns) {
  const now = columns.at(-1);
  const led = columns.map((column) => column[0]).reverse();
  const chosen = [...new Map([...now.slice(0, 3), ...led, ...now].map((each) => [each.key, each])).values()].slice(
    0,
    ROWS,
  );
  return chosen.map((each) => ({ ...each, chance: chanceIn(now, each) })).sort((a, b) => b.chance - a.chance);
}

/** Null where a belief does not list it: it names only its likeliest objects. */
const chanceIn = (column, { key }) => column.find((each) => each.key === key)?.chance ?? null;

/** All that is known of a run that ended before the server joined the broker. */
function fromDecision({ candidates, object, outcome, confidence }) {
  const objects = object == null ? candidates : { [object]: confidence, ...candidates };
  const others = { [outcome]: confidence };
  return chances({ objects, ...others }).filter((each) => each.chance != null);
}

export function belief(run) {
  const { history = [], decision } = run.tracks[0] ?? {};
  const shown = history.slice(-COLUMNS);
  const columns = shown.map(chances);
  const rows = shown.length ? candidates(columns) : decision ? fromDecision(decision) : [];
  if (!rows.length) return card("belief", "Belief", null, blank("Each view's evidence adds up here."));
  const step = (chance) =>
    h("td.step", h("span.steps", h("i", { role: "img", title: percent(chance), style: { "--chance": chance ?? 0 } })));
  const row = (each) =>
    h(
      "tr",
      { class: each.kind },
      h("th", { scope: "row", title: each.name }, h("bdi", each.name)),
      h("td.now", h("span.bar", h("i", { style: { "--chance": each.chance ?? 0 } }))),
      h("td.number", percent(each.chance)),
      columns.map((column) => step(chanceIn(column, each))),
    );
  const heading = ({ views }) => h("th.step", h("b", views.length), degrees(Math.round(views.at(-1))));
  return card(
    "belief",
    "Belief",
    h("p", `after ${count(run.views.length, "view")}`),
    h(
      "table.bars",
      h("thead", h("tr", h("th", "Candidate"), h("th", { colspan: 2 }, "Now"), shown.map(heading))),
      h("tbody", rows.map(row)),
    ),
  );
}
