// Ties the connection, the page and the person together.

import { Connection } from "./connection.js";
import { patch } from "./dom.js";
import { outageOf, page } from "./page.js";
import { headline } from "./verdict.js";
import { sentence, withPose } from "./words.js";

const TOAST_MS = 8000;
const NO_CHOICES = { live: false, bare: false, search: "", interest: [] };

const byId = (id) => document.getElementById(id);
const connection = new Connection(draw);
let chosen = null;
let choices = NO_CHOICES;
let lastPrompt, toastTimer;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), TOAST_MS);
}

/** Opens a dialog, which stays until the rig accepts the request that `termsOf` makes of its fields. */
function openDialog(verb, termsOf) {
  const [dialog, rig] = [byId(verb), chosen];
  const [form, problem] = [dialog.querySelector("form"), dialog.querySelector(".problem")];
  let asking = false;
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
  dialog.showModal();
}

const act = {
  async request(verb, terms) {
    toast("");
    const { error } = await connection.request(chosen, verb, terms);
    if (error) toast(`Cannot ${verb}: ${error}`);
  },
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

function draw() {
  follow();
  const focused = document.activeElement;
  const inBanner = focused.closest(".banner");
  patch(byId("page"), page(connection, chosen, choices, act));
  const rig = connection.rigs.get(chosen);
  document.title = rig ? `${headline(rig.summary, outageOf(connection)).title} · ${rig.name} · nextview` : "nextview";

  // Enter answers a prompt, unless the person is typing. When the prompt has gone, the keyboard keeps a place.
  const prompt = byId("confirm");
  if (prompt && prompt !== lastPrompt && !document.querySelector("input:focus, dialog[open]")) {
    prompt.focus();
    lastPrompt = prompt;
  } else if (inBanner && !focused.isConnected) document.querySelector(".banner")?.focus({ preventScroll: true });
}

addEventListener("hashchange", draw);
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would answer prompt after prompt
  const running = connection.rigs.get(chosen)?.summary.state?.state === "busy";
  if (event.key === "Escape" && running && !event.repeat && !document.querySelector("dialog[open]"))
    act.request("stop");
});
draw();
