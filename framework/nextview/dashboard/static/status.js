// The rig's health, and what it has decided lately.

import { blank, card, h, remembered } from "./dom.js";
import { answer, clock, percent, sentence, yaw } from "./words.js";

const MAX_ROWS = 100;

export function devices(rig, reachable) {
  const row = ([name, { ok, driver, error, alarm }]) =>
    h(
      "li",
      { key: name, class: !reachable ? "offline" : ok ? "identified" : "fault" },
      h(
        "p",
        h("i.dot"),
        h("b", sentence(name)),
        h("small", driver),
        h("span", !reachable ? "no word" : ok ? "ok" : alarm ? "alarm" : "fault"),
      ),
      reachable && error && h("p.problem", sentence(error)),
    );
  const rows = Object.entries(rig.summary.devices).sort().map(row);
  const versions = Object.entries(rig.info?.versions ?? {}).map((pair) => pair.join(" "));
  const extractors = (rig.info?.extractors ?? []).map((name) => `extractor ${name}`);
  return card(
    "devices",
    "Devices",
    null,
    rows.length ? h("ul", rows) : blank("No device has reported."),
    h("footer", [...extractors, ...versions].join(" · ")),
  );
}

export const csvLink = (query, text) => h("a.button", { href: `decisions.csv?${new URLSearchParams(query)}` }, text);

function rows(done) {
  const time = h("td.time", clock(done.time));
  if (done.error) {
    const text = `${sentence(done.job)}: ${done.error}`;
    return [h("tr.offline", time, h("td.wide.failed", { colspan: 4, title: text }, h("i.dot"), text))];
  }
  return done.decisions.map((decision) =>
    h(
      `tr.${decision.verdict ?? decision.outcome}`,
      time,
      h(
        "td.wide",
        { title: answer(decision) },
        h("i.dot"),
        decision.verdict && h("b", `${sentence(decision.verdict)} `),
        h(decision.object == null ? "em" : "bdi", answer(decision)),
      ),
      h("td.number.extra", decision.outcome === "undecided" ? "" : percent(decision.confidence)),
      h("td.number", yaw(decision)),
      h("td.number.extra", decision.views.length),
    ),
  );
}

export const recent = remembered((runs, rig) => {
  const body = (runs ?? []).toReversed().flatMap(rows).slice(0, MAX_ROWS);
  const head = h(
    "tr",
    h("th", "Time"),
    h("th", "Answer"),
    h("th.number.extra", "Confidence"),
    h("th.number", "Yaw"),
    h("th.number.extra", "Views"),
  );
  return card(
    "recent",
    "Recent decisions",
    body.length > 0 && csvLink({ rig }, "Export CSV"),
    body.length
      ? h("div.scroll", { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)))
      : blank("No decision yet."),
  );
});
