// What an inspection found: each place boxed beside the taught view, and what a person can say about it.

import { button, card, h } from "./dom.js";
import { count, degrees, sentence } from "./words.js";

const WHOLE = ["size", "colour"]; // these have no one place to ignore

function row(finding, rig, free, act) {
  const entry = rig.library?.entries.find((each) => each.id === finding.entry);
  const place = { angle_deg: finding.taught_deg, box: finding.taught_box };
  const ignore = () => act.request("mark", { name: entry.name, pose: entry.resting_pose, rule: "ignore", ...place });
  return h(
    "li",
    h("b", sentence(finding.kind)),
    h("small", `at ${degrees(finding.view)}, ${(+finding.strength).toFixed(1)} times the limit`),
    entry && place.box && !WHOLE.includes(finding.kind) && button("", free, ignore, {}, "Always ignore this place"),
  );
}

export function findings(rig, run, free, act) {
  const [decision] = run.decisions;
  if (!decision?.findings?.length) return null;
  const sure = decision.verdict === "fail";
  return card(
    "findings",
    sure ? "Findings" : "Doubts",
    h("p", count(decision.findings.length, "place")),
    h(
      "div.found",
      rig.findings && h("img", { src: rig.findings, alt: "Each place, boxed, beside the taught view" }),
      h(
        "ul",
        decision.findings.map((each) => row(each, rig, free, act)),
      ),
    ),
  );
}
