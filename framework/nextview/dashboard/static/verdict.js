// The banner: what the rig says now, large enough to read across a room, and the controls.

import { button, h } from "./dom.js";
import { chances } from "./run.js";
import { answer, clock, count, guess, percent, sentence, yaw } from "./words.js";

const DOING = {
  identify: "Looking…",
  inspect: "Inspecting…",
  teach: "Teaching…",
  forget: "Forgetting…",
  mark: "Marking…",
  unlock: "Unlocking…",
};
const DID = { teach: "Taught", forget: "Forgotten", mark: "Marked", unlock: "Unlocked" };
const MEANING = {
  unknown: "It matches nothing that was taught.",
  empty: "Nothing is on the table.",
  undecided: "Not sure enough.",
};

/** {tone, label, title, detail, facts}. An old answer is never shown while the rig is at work or out of touch. */
export function headline({ online, state, last }, outage) {
  if (outage) return { tone: "offline", label: "Reconnecting…", ...outage };
  if (!online) {
    return {
      tone: "offline",
      label: "No word",
      title: "Offline",
      detail: "Its daemon has stopped, or lost the broker.",
    };
  }
  if (state?.prompt) return { tone: "prompt", label: "Your turn", title: state.prompt.text };
  if (state?.hint) return { tone: "busy", label: "Your turn", title: state.hint };
  if (state?.state === "busy") {
    return { tone: "busy", label: state.moving ? "Busy · moving" : "Busy", title: DOING[state.job] ?? "Working…" };
  }
  if (state?.state === "fault") {
    return { tone: "fault", label: "Needs attention", title: "Fault", detail: sentence(state.fault ?? "") };
  }
  if (!last) return { tone: "idle", label: "Idle", title: "Ready", detail: "Put an object down, and press Identify." };
  const at = clock(last.time);
  if (last.error === "stopped by request") {
    return { tone: "idle", label: `${sentence(last.job)} · ${at}`, title: "Stopped", detail: "The run was cut short." };
  }
  if (last.error) {
    return { tone: "fault", label: `${sentence(last.job)} · ${at}`, title: "Failed", detail: sentence(last.error) };
  }
  if (!last.decisions.length) {
    const detail = last.notes.map(sentence).join(" · ") || "Ready for the next run.";
    return { tone: "idle", label: `Done · ${at}`, title: DID[last.job] ?? "Ready", detail };
  }
  if (last.decisions[0].verdict) return inspected(last.decisions[0], at);
  const said = last.decisions.length > 1 ? several(last.decisions, at) : single(last.decisions[0], at);
  return { ...said, ...notFound(last, said) };
}

/** Says so if an object that was sought is not among the answers. That leads, unless another one was found. */
function notFound({ decisions, interest = [] }, { title, detail }) {
  const missing = interest.filter((name) => !decisions.some((decision) => decision.object === name));
  if (!missing.length) return {};
  const unsure = decisions.some((decision) => decision.outcome === "undecided");
  const text = `${missing.length > 3 ? count(missing.length, "object") : missing.join(", ")} not found`;
  const join = (...parts) => parts.filter(Boolean).join(" · ");
  if (missing.length < interest.length) return { detail: join(text, detail) };
  return { tone: unsure ? "undecided" : "missing", title: text, detail: join(title, detail) };
}

function single(decision, at) {
  const { outcome } = decision;
  const facts = [
    outcome !== "undecided" && ["confidence", percent(decision.confidence)],
    yaw(decision) && [decision.symmetry > 1 ? `yaw, ${decision.symmetry}-fold` : "yaw", yaw(decision)],
    [decision.views.length === 1 ? "view" : "views", decision.views.length],
  ];
  const label = `${outcome === "identified" ? "Identified" : "Answer"} · ${at}`;
  const rivals = Object.entries(decision.candidates).filter(([, chance]) => outcome === "undecided" && chance >= 0.01);
  const odds = rivals.map(([name, chance]) => `${name} ${percent(chance)}`).join(" · ");
  const detail = [MEANING[outcome], guess(decision), odds].filter(Boolean).join(" ");
  return { tone: outcome, label, title: answer(decision), detail, facts: facts.filter(Boolean) };
}

function inspected(decision, at) {
  const { verdict, reason, seen, views, smallest_fault_px: smallest } = decision;
  const name = decision.object == null ? decision.inspected : answer(decision);
  const detail = reason ? sentence(reason) : [name, smallest && `marks from ${smallest} px would show`];
  return {
    tone: verdict,
    label: `Inspected · ${at}`,
    title: sentence(verdict),
    detail: [detail].flat().filter(Boolean).join(" · "),
    facts: [
      ["checked", `${Math.floor(100 * seen)}%`],
      [views.length === 1 ? "view" : "views", views.length],
    ],
  };
}

/** For a part that did not pass, while it is still on the table. */
function addIt(run, act) {
  const { inspected: name, resting_pose: pose } = run.decisions[0];
  const add = () => act.request("teach", { name, pose, add: true, showing: run.name });
  return button("", true, add, { key: run.name, title: `As one more good ${name}` }, "This one is good: add it");
}

function several(decisions, at) {
  const having = (outcome) => decisions.filter((decision) => decision.outcome === outcome);
  const found = having("identified");
  const rest = ["unknown", "undecided"].filter((outcome) => having(outcome).length);
  return {
    tone: ["undecided", "identified", "unknown"].find((outcome) => having(outcome).length) ?? "empty",
    label: `Table searched · ${at}`,
    title: [`${found.length} identified`, ...rest.map((outcome) => `${having(outcome).length} ${outcome}`)].join(", "),
    detail: found.map(answer).join(" · "),
    facts: [[decisions[0].views.length === 1 ? "view" : "views", decisions[0].views.length]],
  };
}

function soFar(run) {
  if (!run.tracks.length) return "Taking the first view.";
  const taken = `After ${count(run.views.length, "view")}`;
  if (run.onTable) return `${taken}: ${count(run.tracks.length, "object")} seen.`;
  const [leader] = chances(run.tracks[0].belief);
  return [`${taken}, the likeliest is `, h("bdi", leader.name), ` at ${percent(leader.chance)}.`];
}

function teachIt(rig, run, act) {
  const taken = new Set(rig.info?.objects);
  let number = taken.size + 1;
  while (taken.has(`object ${number}`)) number += 1;
  const onsubmit = (event) => {
    event.preventDefault();
    act.request("teach", { name: event.target.elements.name.value, showing: run.name });
  };
  return h(
    "form.teach-it",
    { key: run.name, onsubmit },
    h("input", {
      name: "name",
      value: `object ${number}`,
      required: "",
      autocomplete: "off",
      "aria-label": "Its name",
    }),
    h("button.primary", "Teach it"),
  );
}

/** It is never off, and acts as it goes down: a click is lost if the banner shifts before the button comes up. */
function stop(run, act) {
  const onclick = (event) => event.detail === 0 && act.stop(); // from the keyboard
  return h(
    "button.stop",
    { type: "button", class: run.busy ? "danger" : null, onpointerdown: act.stop, onclick },
    "Stop",
    h("kbd", { "aria-hidden": true }, "Esc"),
  );
}

/** `armed` is the id of the prompt that may be answered. */
export function banner(rig, run, outage, armed, act) {
  const { online, state } = rig.summary;
  const said = headline(rig.summary, outage);
  const reachable = online && !outage;
  const free = reachable && !run.busy;
  const untaught = rig.library?.entries.length === 0;
  if (said.tone === "busy" && ["identify", "inspect"].includes(state.job)) said.detail = soFar(run);
  if (said.tone === "idle" && untaught) said.detail = "The library is empty. Teach an object to begin.";
  const alarm = said.tone === "fault" && Object.values(rig.summary.devices).some((device) => device.alarm);
  const stranger = run.decisions.length === 1 && run.decisions[0].outcome === "unknown";
  const [{ verdict, inspected: comparedWith } = {}] = run.decisions;
  const showing = said.facts && state?.showing === run.name && run.spins;
  const photos = rig.library?.entries.some((entry) => entry.photos);
  const confirm = () => act.request("confirm", { prompt: state.prompt.id });
  return h(
    `section.banner.${said.tone}`,
    { "aria-label": "Decision", tabindex: -1 },
    h(
      "div.said",
      h("p.label", said.label),
      h("h1", { class: said.title.length > 22 ? "long" : null, "aria-live": "polite" }, h("bdi", said.title)),
      h("p.detail", said.detail),
    ),
    h(
      "div.aside",
      said.facts &&
        h(
          "dl.facts",
          said.facts.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
        ),
      showing && stranger && !verdict && teachIt(rig, run, act),
      showing && comparedWith != null && verdict !== "pass" && addIt(run, act),
      alarm && button(".primary.large", true, () => act.request("unlock"), { key: "unlock" }, "Unlock"),
      said.tone === "prompt" &&
        button(".primary.large", state.prompt.id === armed, confirm, { id: "confirm", key: state.prompt.id }, "Done"),
    ),
    h(
      "div.controls",
      button(".primary", free && !untaught, act.identify, {}, "Identify"),
      run.spins && photos && button("", free, act.inspect, {}, "Inspect"),
      stop(run, act),
      run.spins && button("", free, act.teach, { class: untaught ? "primary" : null }, "Teach…"),
    ),
    reachable && state?.progress != null && h("progress", { value: state.progress, "aria-label": "The spin" }),
  );
}
