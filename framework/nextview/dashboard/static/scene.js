// A table from above, with the camera's path, and its objects in words.

import { blank, card, h, legend } from "./dom.js";
import { why } from "./ring.js";
import { chances, isOpen, stateClass } from "./run.js";
import { answer, count, percent } from "./words.js";

const [HALF_WIDTH, HALF_HEIGHT] = [230, 150];
const MIN_SPAN_M = 0.4;
const STATES = ["seen", "current", "of interest", "other", "undecided"];

function cameraAt(run, view, index) {
  const reported = run.beliefs.find((belief) => belief.views.length === index + 1)?.camera_m;
  return reported ?? run.places.find((place) => place.view === view)?.camera_m;
}

/** Fits points in metres to the drawing. Where the rig gives no poses, the world is the camera's: z is ahead. */
function projection(points, up) {
  const spans = [0, up].map((axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, size: Math.max(high - low, MIN_SPAN_M) };
  });
  const scale = 2 * Math.min((HALF_WIDTH - 28) / spans[0].size, (HALF_HEIGHT - 18) / spans[1].size);
  return { scale, place: (point) => [(point[0] - spans[0].middle) * scale, (spans[1].middle - point[up]) * scale] };
}

function drawing(run) {
  const tracks = run.tracks.filter((track) => track.position);
  const taken = run.views.map((view, index) => cameraAt(run, view, index));
  const path = taken.filter(Boolean);
  const next = run.next == null ? null : cameraAt(run, run.next, run.views.length);
  const points = [...tracks.map((track) => track.position), ...path, ...(next ? [next] : [])];
  if (!points.length) return blank("The objects and the camera's path show here.");
  const { scale, place } = projection(points, path.some((point) => point.some(Boolean)) ? 1 : 2);
  const at = (point) => ({ transform: `translate(${place(point)})` });
  const [x, y] = place([0, 0, 0]);
  const step = scale * (scale > 100 ? 0.1 : 1);
  const lines = (origin, half) =>
    Array.from({ length: 49 }, (_, index) => (origin % step) + (index - 24) * step).filter(
      (each) => Math.abs(each) < half,
    );
  const grid = [
    ...lines(x, HALF_WIDTH).map((each) => `M${each} ${-HALF_HEIGHT}V${HALF_HEIGHT}`),
    ...lines(y, HALF_HEIGHT).map((each) => `M${-HALF_WIDTH} ${each}H${HALF_WIDTH}`),
  ];
  const mark = (kind, point, number) =>
    h(`g.${kind}`, at(point), h("rect", { x: -21, y: -8, width: 42, height: 16, rx: 4 }), h("text", `view ${number}`));
  const told = `${count(tracks.length, "object")} and ${count(path.length, "camera position")}, from above`;
  return h(
    "svg",
    {
      viewBox: [-HALF_WIDTH, -HALF_HEIGHT, 2 * HALF_WIDTH, 2 * HALF_HEIGHT].join(" "),
      role: "img",
      "aria-label": told,
    },
    h("path.axes", { d: grid.join("") }),
    h("text.scale", { x: HALF_WIDTH - 36, y: HALF_HEIGHT - 9 }, scale > 100 ? "10 cm grid" : "1 m grid"),
    path.length > 1 && h("path.travelled", { d: `M${path.map(place).join("L")}` }),
    next && path.length > 0 && h("path.planned", { d: `M${place(path.at(-1))}L${place(next)}` }),
    h(
      "g",
      taken.map((point, index) => point && mark("taken", point, index + 1)),
    ),
    next && mark("next", next, run.views.length + 1),
    h(
      "g",
      tracks.map((track) =>
        h(
          "g.thing",
          { ...at(track.position), class: stateClass(track.state) },
          h("circle", { r: 10 }),
          h("text", track.id),
        ),
      ),
    ),
  );
}

export const scene = (run) =>
  card(
    "scene",
    "From above",
    null,
    h("div.stage", drawing(run)),
    why(run),
    h("footer", legend(...STATES.map((state) => [stateClass(state), state]), ["taken", "camera"])),
  );

function row(track) {
  const { decision, belief } = track;
  const leader = belief && chances(belief)[0];
  const chance = decision ? decision.confidence : leader.chance;
  const steps = track.history.slice(-8).map((each) => chances(each).find(({ key }) => key === leader.key)?.chance ?? 0);
  return h(
    "tr",
    { key: track.id, class: stateClass(track.state) },
    h("td", h("b.pin", track.id)),
    h(
      "th.wide",
      { scope: "row" },
      h("bdi", decision ? answer(decision) : leader.name),
      !decision && isOpen(track) && "?",
      decision?.outcome === "undecided" && leader && h("small", " perhaps ", h("bdi", leader.name)),
    ),
    h("td.state", track.state),
    h(
      "td.extra",
      h(
        "span.steps",
        steps.map((step) => h("i", { title: percent(step), style: { "--chance": step } })),
      ),
    ),
    h("td.number", decision?.outcome !== "undecided" && percent(chance)),
    h("td.number.extra", track.position?.map((metres) => (Math.round(100 * metres) / 100).toFixed(2)).join(", ")),
  );
}

export function objects(run) {
  const tracks = run.tracks.filter((track) => track.decision?.outcome !== "empty");
  const heads = [
    ["", "#"],
    ["", "Object"],
    ["", "State"],
    [".extra", "By view"],
    [".number", "Belief"],
    [".number.extra", "Position, m"],
  ];
  return card(
    "belief",
    "Objects",
    tracks.length > 0 && h("p", `after ${count(run.views.length, "view")}`),
    tracks.length
      ? h(
          "table",
          h(
            "thead",
            h(
              "tr",
              heads.map(([kind, text]) => h(`th${kind}`, text)),
            ),
          ),
          h("tbody", tracks.map(row)),
        )
      : blank("No object has been seen."),
  );
}
