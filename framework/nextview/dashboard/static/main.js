// Ties the connection, the page and the person together.

import { Connection } from "./connection.js";
import { patch } from "./dom.js";
import { outageOf, page } from "./page.js";
import { searches } from "./run.js";
import { headline } from "./verdict.js";
import { sentence, withPose } from "./words.js";

const TOAST_MS = 8000;
const QUIET_MS = 1500; // nobody reads a prompt and turns a table in less
const HOLD_MS = 5000;
const NO_CHOICES = { live: false, bare: false, search: "", interest: [], armed: null };

const byId = (id) => document.getElementById(id);
const connection = new Connection(draw);
let chosen = null;
let choices = NO_CHOICES;
let pressedAt = -Infinity;
let armTimer, toastTimer;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), TOAST_MS);
}

/** The ticks outlast a reload. A browser may forbid storage, and they then last as long as the page. */
function storedInterest(names) {
  const key = `interest:${chosen}`;
  try {
    if (names) localStorage.setItem(key, JSON.stringify(names));
    return [...JSON.parse(localStorage.getItem(key) ?? "[]")];
  } catch {
    return names ?? [];
  }
}

/** The ticked objects that the rig has, if it offers ticks. */
function interest() {
  const rig = connection.rigs.get(chosen);
  return rig && searches(rig) ? choices.interest.filter((name) => rig.info?.objects.includes(name)) : [];
}

/** Tells a program that starts runs by itself, such as the demo, what this person is doing. */
function announce(changed = false) {
  const hold = Boolean(document.querySelector("dialog[open], .teach-it:focus-within"));
  const ticks = changed || interest().length ? { interest: interest() } : {};
  if (connection.head && (hold || ticks.interest)) connection.request(chosen, "ping", { hold, ...ticks });
}

const closeDialogs = () => document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());

/** Opens a dialog, which stays until the rig accepts the request that `termsOf` makes of its fields. */
function openDialog(verb, termsOf) {
  const [dialog, rig] = [byId(verb), chosen];
  const [form, problem] = [dialog.querySelector("form"), dialog.querySelector(".problem")];
  let asking = false;
  closeDialogs();
  form.reset();
  problem.textContent = "";
  form.elements.cancel.onclick = () => dialog.close();
  dialog.onclose = draw;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (asking) return;
    asking = true;
    const { error } = await connection.request(rig, verb, termsOf(form.elements));
    asking = false;
    if (!error) dialog.close();
    else if (dialog.open) problem.textContent = sentence(error);
    else toast(sentence(error));
  };
  dialog.show();
}

const act = {
  async request(verb, terms) {
    toast("");
    const { error } = await connection.request(chosen, verb, terms);
    if (error) toast(`Cannot ${verb}: ${error}`);
  },
  stop: () => act.request("stop"),
  identify() {
    act.request("identify", interest().length ? { interest: interest() } : {});
  },
  inspect: () => act.request("inspect"),
  teach() {
    // Before a real camera, the person may put the object down with the dialog open. A simulator's must not change.
    const showingNow = (rig = connection.rigs.get(chosen)) => (rig.live ? null : rig.summary.state?.showing);
    let seen = showingNow();
    openDialog("teach", ({ name, pose, replace, add }) => {
      const showing = seen;
      seen = showingNow(); // a refusal has told them
      return { name: name.value, pose: pose.value.trim() || null, replace: replace.checked, add: add.checked, showing };
    });
  },
  forget({ name, resting_pose: pose }) {
    const own = connection.rigs.get(chosen).library.entries.filter((entry) => entry.name === name);
    const poses = new Set(own.map((entry) => entry.resting_pose)).size;
    byId("forget").querySelector("bdi").textContent = withPose(name, pose ?? (poses > 1 && "only its unnamed pose"));
    openDialog("forget", () => ({ name, pose: pose ?? "" }));
  },
  want(name) {
    const others = choices.interest.filter((each) => each !== name);
    act.choose({ interest: storedInterest(choices.interest.includes(name) ? others : [...others, name]) });
    announce(true);
  },
  choose(changes) {
    choices = { ...choices, ...changes };
    draw();
  },
};

/** The rig in the address. A lone rig needs no choosing, and stays chosen when others join. */
function follow() {
  if (!location.hash && connection.rigs.size === 1) {
    history.replaceState(null, "", `#${new URLSearchParams({ rig: [...connection.rigs.keys()][0] })}`);
  } else if (!location.hash && connection.rigs.size) history.replaceState(null, "", "#all");
  const named = new URLSearchParams(location.hash.slice(1)).get("rig");
  if (named !== chosen) {
    chosen = named;
    choices = { ...NO_CHOICES, interest: storedInterest() };
  }
  connection.watch(chosen);
}

/** A prompt can be answered once the keys have been quiet, so that no press meant for the last one answers it. */
function arm() {
  const prompt = connection.rigs.get(chosen)?.summary.state?.prompt;
  clearTimeout(armTimer);
  if (!prompt || prompt.id === choices.armed) return false;
  const waitMs = pressedAt + QUIET_MS - performance.now();
  if (waitMs > 0) armTimer = setTimeout(draw, waitMs);
  else choices = { ...choices, armed: prompt.id };
  return waitMs <= 0;
}

function draw() {
  follow();
  const focused = document.activeElement;
  const inBanner = focused.closest(".banner");
  const justArmed = arm();
  patch(byId("page"), page(connection, chosen, choices, act));
  const rig = connection.rigs.get(chosen);
  document.title = rig ? `${headline(rig.summary, outageOf(connection)).title} · ${rig.name} · nextview` : "nextview";

  // Enter answers a prompt, unless the person is typing or is ready to stop. The keyboard always keeps a place.
  if (justArmed && !document.querySelector("input:focus, .stop:focus, dialog[open]")) byId("confirm")?.focus();
  else if (inBanner && !focused.isConnected) document.querySelector(".banner")?.focus({ preventScroll: true });
}

addEventListener("hashchange", () => {
  closeDialogs(); // each belongs to one rig
  draw();
});
addEventListener("focusin", ({ target }) => target.closest("dialog, .teach-it") && announce());
setInterval(() => announce(), HOLD_MS);
addEventListener("click", () => (pressedAt = performance.now()));
addEventListener("keydown", (event) => {
  if (event.key === "Enter") pressedAt = performance.now();
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would act again and again
  if (event.key === "Escape" && !event.repeat) {
    if (chosen != null) act.stop(); // even if it looks idle: the news of a run takes a moment to come
    closeDialogs();
  }
});
if (location.search) history.replaceState(null, "", `./${location.hash}`); // it may hold a token
draw();
