// Ties the connection, the page and the person together.

import { Connection } from "./connection.js";
import { patch } from "./dom.js";
import { outageOf, page } from "./page.js";
import { headline } from "./verdict.js";
import { sentence, withPose } from "./words.js";

const TOAST_MS = 8000;
const QUIET_MS = 1500; // nobody reads a prompt and turns a table in less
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
    const interest = choices.interest.filter((name) => connection.rigs.get(chosen).info?.objects.includes(name));
    act.request("identify", interest.length ? { interest } : {});
  },
  teach() {
    openDialog("teach", ({ name, pose, replace }) => ({
      name: name.value,
      pose: pose.value.trim() || null,
      replace: replace.checked,
    }));
  },
  forget({ name, resting_pose: pose }) {
    const poses = connection.rigs.get(chosen).library.entries.filter((entry) => entry.name === name).length;
    byId("forget").querySelector("bdi").textContent = withPose(name, pose ?? (poses > 1 && "every resting pose"));
    openDialog("forget", () => ({ name, pose }));
  },
  want(name) {
    const others = choices.interest.filter((each) => each !== name);
    act.choose({ interest: choices.interest.includes(name) ? others : [...others, name] });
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
  if (named !== chosen) choices = NO_CHOICES;
  chosen = named;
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
addEventListener("click", () => (pressedAt = performance.now()));
addEventListener("keydown", (event) => {
  if (event.key === "Enter") pressedAt = performance.now();
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would act again and again
  if (event.key === "Escape" && !event.repeat) {
    if (chosen != null) act.stop(); // even if it looks idle: the news of a run takes a moment to come
    closeDialogs();
  }
});
draw();
