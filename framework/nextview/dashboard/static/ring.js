// The turntable as a dial: the pose distribution inside, and the views round the rim.

import { card, h, legend } from "./dom.js";
import { isOpen } from "./run.js";
import { degrees, sentence } from "./words.js";

const [HUB, PETALS, RIM] = [40, 88, 100];
const BIN_DEG = 5;
const REACH_DEG = 35; // to either side of a view, as nextview counts `seen`

/** 0 is at the top, and angles run anticlockwise, as the table's do from above. */
function point(angle, radius) {
  const turn = (angle * Math.PI) / 180;
  return [-radius * Math.sin(turn), -radius * Math.cos(turn)].map((value) => +value.toFixed(2));
}

function at(angle, radius) {
  const [x, y] = point(angle, radius);
  return { transform: `translate(${x} ${y})` };
}

const spoke = (angle, from, to) => `M${point(angle, from)}L${point(angle, to)}`;

function petals({ yaw_deg: angles, yaw_probability: chances }) {
  const most = Math.max(...chances);
  const petal = (angle, index) => {
    // By area, so that a second pose with a tenth of the chance is still seen.
    const tip = HUB + (PETALS - HUB) * Math.sqrt(chances[index] / most || 0);
    const [a, b] = [angle - BIN_DEG / 2, angle + BIN_DEG / 2];
    return `M${point(a, HUB)}L${point(a, tip)}L${point(b, tip)}L${point(b, HUB)}Z`;
  };
  return h("path.petals", { d: angles.map(petal).join("") });
}

function arc(from, to) {
  const turn = ((((to - from) % 360) + 540) % 360) - 180;
  return `M${point(from, RIM)}A${RIM} ${RIM} 0 0 ${turn > 0 ? 0 : 1} ${point(to, RIM)}`;
}

/** The sides that an inspection has checked, and those with findings. */
function sides({ checked, decisions }) {
  const radius = RIM + 8;
  const side = (view) => `M${point(view - REACH_DEG, radius)}A${radius} ${radius} 0 0 0 ${point(view + REACH_DEG, radius)}`;
  const faulty = decisions[0]?.verdict === "fail" ? decisions[0].findings.map((finding) => finding.view) : [];
  return [h("path.checked", { d: checked.map(side).join("") }), h("path.faulty", { d: faulty.map(side).join("") })];
}

function hub(belief, decision) {
  if (decision)
    return decision.yaw_deg == null
      ? [decision.symmetry === 0 ? "round" : "–", "no yaw"]
      : [degrees(decision.yaw_deg), "yaw"];
  const likeliest = belief?.yaw_deg[belief.yaw_probability.indexOf(Math.max(...belief.yaw_probability))];
  return likeliest == null ? ["–", "yaw"] : [degrees(likeliest), "yaw so far"];
}

/** The reason for the next move, or for stopping. */
/** A line for each view: where the run went next, and why. */
export function why(run) {
  const undecided = run.tracks.filter((track) => track.decision?.outcome === "undecided").map((track) => track.id);
  const line = (_, index) => {
    const beliefs = run.beliefs.filter((belief) => belief.views.length === index + 1);
    const belief =
      beliefs.find(({ state }) => state === "current") ??
      beliefs.find(({ track }) => undecided.includes(track)) ??
      beliefs.find(isOpen) ??
      beliefs.at(-1);
    if (!belief) return null;
    const move = belief.next == null ? "Finished" : run.onTable ? "Next view" : `Next ${degrees(belief.next)}`;
    return h("li", { value: index + 1 }, h("b", `${move}. `), sentence(belief.why));
  };
  return h("div.why", { tabindex: 0 }, h("ol", { "aria-label": "The reason after each view" }, run.views.map(line)));
}

export function ring(run) {
  const { belief, decision } = run.tracks[0] ?? {};
  const [value, caption] = run.spinAt == null ? hub(belief, decision) : [degrees(run.spinAt), "table"];
  const { views, next } = run;
  const told = `Views at ${views.map(degrees).join(", ") || "no angle yet"}; ${caption} ${value}`;
  const posed = belief && (!decision || decision.object != null || decision.outcome === "undecided");
  const inspecting = [run.checked && ["checked", "side checked"], run.checked && ["faulty", "finding"]];
  return card(
    "ring",
    "Pose and views",
    null,
    h(
      "svg",
      { viewBox: "-140 -128 280 256", role: "img", "aria-label": told },
      h("circle.disc", { r: RIM }),
      h("path.ticks", { d: run.places.map((place) => spoke(place.view, RIM - 5, RIM)).join("") }),
      h("path.axes", { d: [0, 90, 180, 270].map((angle) => spoke(angle, HUB, RIM - 5)).join("") }),
      [0, 90, 180, 270].map((angle) => h("text.scale", at(angle, angle % 180 ? 125 : 120), degrees(angle))),
      run.checked && sides(run),
      posed && petals(belief),
      decision?.yaw_deg != null && h("path.needle", { d: spoke(decision.yaw_deg, HUB, RIM) }),
      run.spinAt != null && h("path.needle", { d: spoke(run.spinAt, HUB, RIM) }),
      h("circle.hub", { r: HUB }),
      h("text.value", { y: -5 }, value),
      h("text.scale", { y: 14 }, caption),
      h("path.travelled", {
        d: views
          .slice(1)
          .map((view, index) => arc(views[index], view))
          .join(""),
      }),
      next != null && h("path.planned", { d: arc(views.at(-1), next) }),
      h(
        "g",
        views.map((view, index) => h("g.taken", at(view, RIM), h("circle", { r: 9 }), h("text", index + 1))),
      ),
      next != null && h("g.next", at(next, RIM), h("circle", { r: 9 }), h("text", views.length + 1)),
    ),
    why(run),
    h("footer", legend(["petals", "yaw"], ["taken", "view taken"], ["next", "next view"], ...inspecting)),
  );
}
