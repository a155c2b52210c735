// The frame with its evidence, and the taught view that it matches.

import { blank, button, card, h, legend } from "./dom.js";
import { stateClass } from "./run.js";
import { degrees, withPose } from "./words.js";

// A path of zero-length strokes: each shows as a round dot, whatever the frame's shape.
const dots = (points) => points.map(([x, y]) => `M${+x} ${+y}h0`).join("");
const polygons = (outline) => outline.map((points) => `M${points.map(([x, y]) => `${+x} ${+y}`).join("L")}Z`).join("");

function evidence(beliefs, onTable) {
  const layer = ({ overlay, state }) =>
    h(
      "g",
      { class: onTable ? stateClass(state) : null },
      h("path.halo", { d: polygons(overlay.outline) }),
      h("path.outline", { d: polygons(overlay.outline) }),
      !onTable && h("path.shade", { d: dots([...overlay.agrees, ...overlay.differs]) }),
      h("path.agrees", { d: dots(overlay.agrees) }),
      h("path.differs", { d: dots(overlay.differs) }),
    );
  const box = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true };
  return [
    h("svg.evidence", { ...box, class: onTable ? "fine" : null }, beliefs.map(layer)),
    onTable && beliefs.map(tag),
  ];
}

function tag({ overlay, state, track }) {
  const points = overlay.outline.flat();
  if (!points.length) return null;
  const [x, y] = points.reduce((top, point) => (point[1] < top[1] ? point : top));
  return h("b.pin", { class: stateClass(state), style: { left: `${100 * x}%`, top: `${100 * y}%` } }, track);
}

// The picture's own shape sizes its holder, so that the evidence lies exactly on it.
function fit({ target }) {
  target.parentNode.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
}

const picture = (src, alt, ...over) => h("div.picture", h("img", { src, alt, onload: fit }), over);

const withEvidence = (rig, run) =>
  (rig.shot?.beliefs ?? [])
    .filter((belief) => belief.overlay && belief.run === run.name)
    .map((belief) => {
      const decided = run.tracks.find((track) => track.decision && track.id === belief.track);
      return { ...belief, state: decided?.state ?? belief.state };
    });

export function camera(rig, run, choices, act) {
  const beliefs = withEvidence(rig, run);
  const live = !run.busy && rig.summary.online && rig.summary.devices.camera?.ok && rig.live;
  const showLive = live && (choices.live || !rig.shot);
  const marked = !showLive && beliefs.length > 0;
  const view = beliefs[0]?.views;
  const earlier = run.busy && rig.shot?.beliefs.some((belief) => belief.run !== run.name);
  const caption = view ? `view ${view.length}${run.onTable ? "" : `, table at ${degrees(view.at(-1))}`}` : "last view";
  const swap = { "aria-label": showLive ? "Show the last view" : "Show the live picture" };
  const toggle = { type: "checkbox", checked: !choices.bare, onchange: () => act.choose({ bare: !choices.bare }) };
  return card(
    "camera",
    "Camera",
    (rig.shot || live) && h("p", showLive ? "live" : caption),
    h(
      "div.stage",
      { class: earlier ? "earlier" : null },
      showLive
        ? picture(live, "What the camera sees now")
        : rig.shot
          ? picture(rig.shot.image, "The latest view", marked && !choices.bare && evidence(beliefs, run.onTable))
          : blank("No view has been taken yet."),
      live &&
        rig.shot &&
        button(
          ".inset",
          true,
          () => act.choose({ live: !showLive }),
          swap,
          h("img", { src: showLive ? rig.shot.image : live, alt: "" }),
          h("span", showLive ? "last view" : "live"),
        ),
    ),
    h(
      "footer",
      marked &&
        legend(
          ["agrees", run.onTable ? "on the model" : "as taught"],
          ["differs", run.onTable ? "off it" : "hidden or different"],
        ),
      marked && h("label.check", h("input", toggle), "Evidence"),
    ),
  );
}

export function match(rig, run) {
  const overlay = withEvidence(rig, run)[0]?.overlay;
  const entry = rig.library?.entries.find((each) => each.id === overlay?.entry);
  const name = entry && withPose(entry.name, entry.resting_pose);
  const accepted = run.decisions[0]?.object != null;
  return card(
    "match",
    accepted || !entry ? "Taught view" : "Closest taught view",
    entry && overlay.shows_deg != null && h("p", `at ${degrees(overlay.shows_deg)}`),
    h(
      "div.stage",
      entry && rig.shot.match
        ? picture(rig.shot.match, `The taught photo of ${name}`)
        : blank(
            run.views.length ? "No taught photo to show for this view." : "The photo that a view matches shows here.",
          ),
    ),
    h("footer", entry && h("bdi.name", name), entry && !accepted && !run.busy && h("span", "not accepted")),
  );
}
