/** The screening page: sends photographs a few at a time, and lists what comes back. */

import { explain, find, Refusal, request, say, sentence } from "../common.js";
import { Card } from "./card.js";
import { dropped, picked, start } from "./files.js";

/** @import { Result } from "./card.js" */
/** @import { Given, Named } from "./files.js" */

const AT_ONCE = 4;
const RETRY_MILLISECONDS = 1000;

const list = find("#cards", HTMLElement);
const order = find("#order", HTMLSelectElement);
const heatmaps = find("#heatmaps", HTMLButtonElement);

/** The files added since the page was last cleared. */
class Batch {
  /** @type {Named[]} */
  files = [];
  /** @type {Card[]} In the order shown. */
  cards = [];
  /** @type {Map<string, {action: string, count: number, priority: number}>} By urgency. */
  counts = new Map();
  begun = 0;
  done = 0;
  passedOver = 0;
  saved = 0;
}

let batch = new Batch();
let token = "";
let about = {
  model: "",
  lookedFor: "",
  legend: "",
  notice: "",
  csvHeader: "",
  largest: 0,
  tooLarge: "",
  signatureBytes: 0,
};

/**
 * Posts until the server answers: one that is busy or restarting must not lose a photograph.
 * @param {string} path
 * @param {BodyInit} body
 * @param {Record<string, string>} headers
 */
async function post(path, body, headers = {}) {
  const own = batch;
  for (;;) {
    try {
      const answer = await (await request(path, token, { method: "POST", body, headers })).json();
      say("#problem", "");
      return answer;
    } catch (error) {
      const isFinal = error instanceof Refusal && [400, 413, 500].includes(error.status);
      if (isFinal || own !== batch) throw error;
      const isBusy = error instanceof Refusal && error.status === 503;
      if (!isBusy) say("#problem", `${sentence(explain(error))}. Trying again…`);
      await new Promise((resume) => setTimeout(resume, RETRY_MILLISECONDS));
    }
  }
}

/**
 * @param {Named} named
 * @returns {Promise<Result[]>}
 */
async function diagnose({ name, file }) {
  try {
    if (file.size > about.largest) throw new Refusal(413, about.tooLarge);
    // Read first, so that a file that has gone is not taken for a server that has.
    const bytes = await file.arrayBuffer();
    return await post("page/diagnose", bytes, { "fundus-name": encodeURIComponent(name) });
  } catch (error) {
    const reason = error instanceof Refusal ? error.message : "the browser cannot read the file";
    return post("page/unread", JSON.stringify({ name, reason }));
  }
}

/** Begins as many waiting files as there is room for. */
function advance() {
  const own = batch;
  while (own.begun < own.files.length && own.begun - own.done < AT_ONCE) {
    const position = own.begun++;
    diagnose(own.files[position]).then((results) => {
      if (own !== batch) return;
      for (const result of results) insert(result, position);
      own.done++;
      advance();
    }, complain);
  }
  showStatus();
}

/** @param {Given} given */
async function add({ chosen, inFolders }) {
  const listed = [];
  find("#listing", HTMLElement).hidden = false;
  for (const { name, file } of inFolders) listed.push({ name, start: await start(file, about.signatureBytes) });
  find("#listing", HTMLElement).hidden = true;
  /** @type {number[]} */
  const taken = await post("page/list", JSON.stringify(listed));
  if (chosen.length + taken.length === 0) say("#problem", "There is no photograph in that.");
  batch.files = batch.files.concat(
    chosen,
    taken.map((position) => inFolders[position]),
  );
  batch.passedOver += inFolders.length - taken.length;
  advance();
}

/** @param {unknown} error */
function complain(error) {
  say("#problem", `Those files were not added: ${error instanceof Error ? error.message : error}`);
}

/**
 * @param {Card} first
 * @param {Card} second
 */
function compare(first, second) {
  return (order.value === "urgency" && second.priority - first.priority) || first.position - second.position;
}

/**
 * @param {Result} result
 * @param {number} position
 */
function insert(result, position) {
  const card = new Card(result, position);
  card.show(heatmaps.ariaPressed === "true" ? 0 : null);
  const place = batch.cards.findLastIndex((other) => compare(other, card) <= 0) + 1;
  list.insertBefore(card.element, batch.cards[place]?.element ?? null);
  batch.cards.splice(place, 0, card);
  const count = (batch.counts.get(result.urgency)?.count ?? 0) + 1;
  batch.counts.set(result.urgency, { action: result.action, count, priority: result.priority });
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function showStatus() {
  const { files, cards, counts, done, passedOver } = batch;
  const isWorking = done < files.length;
  const others = passedOver ? ` (${counted(passedOver, "other file")} passed over)` : "";
  find("#results", HTMLElement).hidden = files.length === 0;
  say("#status", isWorking ? `${done} of ${files.length} done…` : counted(cards.length, "result") + others);
  Object.assign(find("#progress", HTMLProgressElement), { hidden: !isWorking, value: done / (files.length || 1) });
  // A list that is saved half-way would look complete.
  for (const selector of ["#save", "#print"]) find(selector, HTMLButtonElement).disabled = isWorking;
  const tallies = [...counts].sort(([, first], [, second]) => second.priority - first.priority);
  const badges = tallies.map(([urgency, { action, count }]) => {
    const badge = Object.assign(document.createElement("span"), { className: "action" });
    badge.dataset.urgency = urgency;
    badge.textContent = `${action}: ${count}`;
    return badge;
  });
  find("#counts", HTMLElement).replaceChildren(...badges);
}

function save() {
  const lines = batch.cards.toSorted((first, second) => first.position - second.position).map((card) => card.csv);
  const url = URL.createObjectURL(new Blob([about.csvHeader, ...lines], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: url, download: "results.csv" }).click();
  batch.saved = batch.files.length;
}

async function printAll() {
  // Not every browser loads, for printing, the pictures that were never scrolled to.
  const pictures = [...list.querySelectorAll("img")];
  await Promise.allSettled(pictures.map((picture) => Object.assign(picture, { loading: "eager" }).decode()));
  print();
}

function hasUnsaved() {
  return batch.saved < batch.files.length;
}

function clear() {
  if (hasUnsaved() && !confirm("These results are not saved. Clear them?")) return;
  for (const card of batch.cards) card.remove();
  batch = new Batch();
  showStatus();
  find("#choose-files", HTMLElement).focus();
}

async function connect() {
  const form = find("#unlock", HTMLFormElement);
  try {
    about = await (await request("page/about", token)).json();
  } catch (error) {
    form.hidden = !(error instanceof Refusal && error.status === 401);
    if (form.hidden) say("#problem", `${sentence(explain(error))}.`);
    else if (token) say("#problem", "That is not the token.");
    find("#token", HTMLElement).focus();
    return;
  }
  form.hidden = true;
  find("#drop", HTMLElement).hidden = false;
  say("#problem", "");
  say("#looked-for", about.lookedFor);
  say("#legend", about.legend);
  say("#notice", `${about.notice} Model ${about.model}.`);
}

find("#unlock", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  token = find("#token", HTMLInputElement).value.trim();
  connect();
};
for (const kind of ["files", "folder"]) {
  const input = find(`#${kind}`, HTMLInputElement);
  find(`#choose-${kind}`, HTMLElement).onclick = () => input.click();
  input.onchange = () => {
    add(picked(input)).catch(complain);
    // Otherwise the same choice again would be no change.
    input.value = "";
  };
}
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (event.dataTransfer && about.model) dropped(event.dataTransfer).then(add).catch(complain);
};
// A picture dragged off a card, perhaps with its heat map, would be dropped as a new photograph.
document.ondragstart = (event) => event.preventDefault();
order.onchange = () => {
  for (const card of batch.cards.sort(compare)) list.append(card.element);
};
heatmaps.onclick = () => {
  const areShown = heatmaps.ariaPressed !== "true";
  heatmaps.ariaPressed = String(areShown);
  for (const card of batch.cards) card.show(areShown ? 0 : null);
};
find("#save", HTMLElement).onclick = save;
find("#print", HTMLElement).onclick = printAll;
find("#clear", HTMLElement).onclick = clear;
find("#enlarged", HTMLDialogElement).onclick = () => find("#enlarged", HTMLDialogElement).close();
window.onbeforeunload = (event) => {
  if (hasUnsaved()) event.preventDefault();
};
connect();
