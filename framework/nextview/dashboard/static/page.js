// The whole page: one rig in full, or a card for each.

import { belief } from "./belief.js";
import { h } from "./dom.js";
import { findings } from "./findings.js";
import { library } from "./library.js";
import { camera, match } from "./pictures.js";
import { ring } from "./ring.js";
import { presentRun, searches } from "./run.js";
import { objects, scene } from "./scene.js";
import { csvLink, devices, recent } from "./status.js";
import { banner, headline } from "./verdict.js";
import { byName, count } from "./words.js";

/** Why nothing that the page holds can be trusted, if that is so. */
export function outageOf({ lost, head }) {
  if (lost) return { title: "No connection", detail: "This page has lost nextview. It catches up by itself." };
  if (head?.connected === false) return { title: "Broker lost", detail: `${head.broker} is out of reach.` };
  return null;
}

function top(connection, outage, ...trail) {
  return h(
    "header.top",
    h("p.brand", h("img", { src: "static/icon.svg", alt: "" }), "nextview"),
    h("nav", trail),
    h("p.broker", { class: outage ? "fault" : "identified" }, h("i.dot"), connection.head?.broker),
  );
}

function oneRig(rig, outage, choices, act) {
  const run = presentRun(rig);
  const reachable = rig.summary.online && !outage;
  const free = reachable && !run.busy;
  return h(
    "main.rig",
    { key: rig.name, class: reachable ? null : "stale" },
    banner(rig, run, outage, choices.armed, act),
    h(
      "div.panels",
      { class: run.onTable ? "table" : null },
      findings(rig, run, free, act),
      camera(rig, run, choices, act),
      run.onTable ? [null, scene(run), objects(run)] : [match(rig, run), ring(run), belief(run)],
      recent(rig.runs, rig.name),
      library(rig.library, rig.name, reachable, free, choices.search, searches(rig) ? choices.interest : null, act),
      devices(rig, reachable),
    ),
  );
}

function rigCard({ name, summary }, outage) {
  const { tone, label, title, detail, facts } = headline(summary, outage);
  const src = `frame?${new URLSearchParams({ rig: name, frame: summary.frame })}`;
  return h(
    "li",
    { key: name },
    h(
      `a.card.${tone}`,
      { href: `#${new URLSearchParams({ rig: name })}` },
      h(
        "header",
        h("div", h("h2", name), h("p.label", label)),
        h("div.thumb", summary.frame != null && h("img", { src, alt: "", loading: "lazy" })),
      ),
      h("p.title", h("bdi", title)),
      h(
        "p.detail",
        facts
          ? facts
              .map(([what, value]) => (what.startsWith("view") ? `${value} ${what}` : `${what} ${value}`))
              .join(" · ")
          : detail,
      ),
    ),
  );
}

function notice({ label, title, detail }) {
  return h(
    "main",
    h("section.banner.offline", h("div.said", h("p.label", label), h("h1", title), h("p.detail", detail))),
  );
}

export function page(connection, chosen, choices, act) {
  const outage = outageOf(connection);
  const rigs = [...connection.rigs.values()].sort((a, b) => byName(a.name, b.name));
  const rig = connection.rigs.get(chosen);
  const back = rigs.length > (rig ? 1 : 0) && h("a", { href: "#all" }, "All rigs");
  if (rig) {
    const facts = rig.info && `method ${rig.info.method}${rig.info.hands_free ? " · hands-free" : ""}`;
    return [top(connection, outage, back, h("b", rig.name), h("small", facts)), oneRig(rig, outage, choices, act)];
  }
  if (rigs.length && chosen == null) {
    const cards = h(
      "ul.rigs",
      rigs.map((each) => rigCard(each, outage)),
    );
    return [
      top(connection, outage, h("b", count(rigs.length, "rig"))),
      h("main", { key: "all" }, cards, csvLink({}, "Export CSV")),
    ];
  }
  const waiting =
    chosen == null
      ? { title: "No rig yet", detail: "Start one on this broker with nextview run. It shows up here by itself." }
      : { title: "No such rig", detail: `Nothing has been heard from ${chosen}.` };
  const said = outage
    ? headline({}, outage)
    : connection.head
      ? { label: "Waiting", ...waiting }
      : { title: "Connecting…" };
  return [top(connection, outage, back), notice(said)];
}
