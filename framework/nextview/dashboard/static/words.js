// Numbers and times as people read them.

/** Never 100% or 0%, since no answer is certain. */
export function percent(chance) {
  if (chance == null) return "–";
  if (chance >= 0.9995) return ">99.9%";
  if (chance < 0.0005) return "<0.1%";
  return `${(100 * chance).toFixed(chance > 0.9 || chance < 0.1 ? 1 : 0)}%`;
}

export const degrees = (angle) => `${Number((+angle).toFixed(1))}°`;

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const withPose = (name, pose) => (pose ? `${name} (${pose})` : name);

export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });

/** Local time, with the date unless it is today. */
export function clock(iso) {
  const time = new Date(iso);
  if (isNaN(time)) return iso;
  const today = time.toDateString() === new Date().toDateString();
  return (today ? "" : `${dayOfYear.format(time)} `) + timeOfDay.format(time);
}

export const answer = (decision) =>
  decision.object == null ? sentence(decision.outcome) : withPose(decision.object, decision.resting_pose);

export function yaw(decision) {
  if (decision.yaw_deg != null) return degrees(decision.yaw_deg);
  if (decision.symmetry === 0) return "round";
  return decision.object == null || decision.pose ? "" : "not sure";
}

export function guess({ guess: likeliest }) {
  if (!likeliest) return "";
  return `Best guess: ${likeliest.object}${likeliest.yaw_deg == null ? "" : ` at ${degrees(likeliest.yaw_deg)}`}.`;
}
