// What the panels need to know of a rig's present run, or of its last.

const OPEN = ["seen", "current"];

/** [{key, name, chance, kind}], likeliest first. `kind` keeps an object that is named "unknown" apart. */
export function chances(belief) {
  const objects = Object.entries(belief.objects).map(([name, chance]) => ({ name, chance, kind: "object" }));
  const others = [
    { name: "never taught", chance: belief.unknown, kind: "unknown" },
    { name: "nothing there", chance: belief.empty, kind: "empty" },
  ];
  return [...objects, ...others]
    .map((each) => ({ ...each, key: `${each.kind}:${each.name}` }))
    .sort((a, b) => b.chance - a.chance);
}

export const isOpen = (track) => OPEN.includes(track.state);

export const stateClass = (state) => state.replace(" ", "-");

const hasArm = (rig) => (rig.info?.viewpoints ?? []).some((place) => place.camera_m);

/** Whether the rig looks for objects on a table, so that some can be of interest and others not. */
export const searches = (rig) =>
  hasArm(rig) || Boolean(rig.info?.has_depth && rig.library?.entries.some((entry) => entry.surface));

export function presentRun(rig) {
  const { state, last } = rig.summary;
  const busy = state?.state === "busy";
  const done = busy ? null : last;
  const name = busy ? state.run : last?.run;
  const heard = (rig.beliefs ?? []).filter((belief) => belief.run === name);
  const decisions = done?.decisions ?? [];
  // If the run's last beliefs were lost with the broker, the earlier ones would pass for its end.
  const all = decisions.length && heard.at(-1)?.next != null ? [] : heard;
  // A run that found its object swapped starts again, with a shorter list of views.
  const views = all.at(-1)?.views ?? decisions[0]?.views ?? [];
  const beliefs = all.filter((belief) => belief.views.every((view, index) => view === views[index]));
  const places = rig.info?.viewpoints ?? [];
  const onArm = hasArm(rig);
  return {
    name,
    busy,
    views,
    beliefs,
    places,
    decisions,
    tracks: tracks(beliefs, decisions, views),
    checked: decisions[0]?.verdict ? decisions[0].checked : beliefs.at(-1)?.checked,
    spinAt: state?.job === "teach" ? state.at : null,
    next: busy ? beliefs.at(-1)?.next : null,
    spins: !onArm,
    onTable: onArm || [...beliefs, ...decisions].some((each) => each.position_m),
  };
}

const finalState = ({ outcome, of_interest: sought }) =>
  outcome === "undecided" ? "undecided" : sought ? "of interest" : "other";

function tracks(beliefs, decisions, views) {
  const latest = new Map(beliefs.map((belief) => [belief.track, belief]));
  const track = (id, belief, decision) => ({
    id,
    belief,
    decision,
    state: decision ? finalState(decision) : belief.state,
    position: (decision ?? belief).position_m,
    history: beliefs.filter((each) => each.track === id),
  });
  if (decisions.length) return decisions.map((each) => track(each.track, latest.get(each.track), each));
  // An open track that is no longer reported has been merged into another.
  return [...latest.values()]
    .filter((belief) => !isOpen(belief) || belief.views.length === views.length)
    .map((belief) => track(belief.track, belief))
    .sort((a, b) => a.id - b.id);
}
