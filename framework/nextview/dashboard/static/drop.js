// Teaches from a video or photos that are dropped on the page, or chosen.

import { count, sentence } from "./words.js";

const dialog = document.getElementById("drop");
const form = dialog.querySelector("form");
const [status, problem] = [dialog.querySelector(".status"), dialog.querySelector(".problem")];
const { files, name, pose, replace, cancel } = form.elements;
let sending = null;

/** Opens the dialog, with `dropped` files or with none yet. `folder` is the name of the one that held them. */
export function teachFromFiles(dropped = [], folder = "") {
  document.querySelectorAll("dialog[open]").forEach((each) => each !== dialog && each.close());
  if (!sending) {
    const transfer = new DataTransfer();
    dropped.forEach((file) => transfer.items.add(file));
    form.reset();
    files.files = transfer.files;
    name.value = folder;
    status.textContent = problem.textContent = "";
    suggestName();
  }
  dialog.show();
  if (dropped.length) name.select();
}

function suggestName() {
  if (!name.value && files.files.length === 1) name.value = files.files[0].name.replace(/\.[^.]*$/, "");
}

/** Resolves to the error, or to null. */
async function send() {
  const { most_bytes: most } = await (await fetch("teach")).json();
  if (!most) return "files are taught on the rig's own dashboard, which nextview run serves";
  const chosen = [...files.files];
  if (chosen.reduce((sum, file) => sum + file.size, 0) > most) return `the limit for one drop is ${most / 1e9} GB`;
  const body = new FormData();
  chosen.forEach((file) => body.append("file", file));
  const terms = new URLSearchParams({ name: name.value, pose: pose.value.trim(), ...(replace.checked && { replace: 1 }) });
  status.textContent = `Teaching from ${count(chosen.length, "file")}…`;
  return (await (await fetch(`teach?${terms}`, { method: "POST", body, signal: sending.signal })).json()).error;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (sending) return;
  sending = new AbortController();
  problem.textContent = "";
  const error = await send().catch(() => !sending.signal.aborted && "the dashboard did not answer; try again");
  sending = null;
  status.textContent = "";
  if (error) problem.textContent = sentence(error);
  else dialog.close();
};
files.onchange = suggestName;
cancel.onclick = () => dialog.close();
dialog.onclose = () => sending?.abort();

async function filesIn(folder) {
  const [reader, found] = [folder.createReader(), []];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject)); // a hundred at a time
    if (!batch.length) return Promise.all(found.map((entry) => new Promise((...ends) => entry.file(...ends))));
    found.push(...batch.filter((entry) => entry.isFile));
  }
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
addEventListener("drop", async (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  const { items, files: dropped } = event.dataTransfer;
  const entry = items.length === 1 && items[0].webkitGetAsEntry();
  if (entry?.isDirectory) teachFromFiles(await filesIn(entry), entry.name);
  else teachFromFiles([...dropped]);
});
