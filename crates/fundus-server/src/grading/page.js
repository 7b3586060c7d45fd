/** The reader's page: one photograph at a time, and no moving on until the answer is on disk. */

import { copy, explain, find, Refusal, request, say, sentence } from "../common.js";
import { Viewer } from "./viewer.js";

/** @typedef {{class: string, confident: boolean}} Answer */

const ZOOM_STEP = 1.5;
const PAN_STEP = 80;
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const token = location.hash.slice(1);
const picture = find("#picture", HTMLImageElement);
const viewer = new Viewer(find("#stage", HTMLElement), picture);
/** @param {string} id */
const button = (id) => find(`#${id}`, HTMLButtonElement);

/** @type {{name: string, classes: {name: string, label: string}[], total: number, answers: Answer[]}} */
let study = { name: "", classes: [], total: 0, answers: [] };
let position = 0;
/** @type {string | undefined} The class picked for the photograph on show. */
let choice;
/** While a photograph or an answer is on its way, keys do nothing, so none lands on the wrong one. */
let isBusy = true;
/** @type {{position: number, jpeg: Promise<Blob | null>} | undefined} The next photograph, fetched early. */
let ahead;

/** @param {number} at */
async function fetchPicture(at) {
  return (await request(`reader/pictures/${at}`, token)).blob();
}

/**
 * Shows the photograph at `target`, or the thanks after the last.
 * @param {number} target
 */
async function goTo(target) {
  const isPhotograph = target < study.total;
  if (isPhotograph) {
    const jpeg = (ahead?.position === target && (await ahead.jpeg)) || (await fetchPicture(target));
    picture.hidden = true;
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(jpeg);
    await picture.decode();
    viewer.fit();
    if (target + 1 < study.total) ahead = { position: target + 1, jpeg: fetchPicture(target + 1).catch(() => null) };
  }
  position = target;
  choice = study.answers[position]?.class;
  picture.hidden = !isPhotograph;
  find("#finished", HTMLElement).hidden = isPhotograph;
}

/** @param {boolean} confident */
async function answer(confident) {
  if (choice === undefined) return;
  const given = { class: choice, confident };
  await attempt("Your answer may not be saved", async () => {
    await request(`reader/answers/${position}`, token, { method: "PUT", body: JSON.stringify(given) });
    study.answers[position] = given;
    await goTo(position + 1);
  });
}

/**
 * @param {string} failure What to say if `step` fails.
 * @param {() => Promise<void>} step
 */
async function attempt(failure, step) {
  isBusy = true;
  render();
  try {
    await step();
    say("#problem", "");
  } catch (error) {
    const isStranger = error instanceof Refusal && error.status === 401;
    const advice = "This link is not one of the study's. Open the whole link that you were sent.";
    say("#problem", isStranger ? advice : `${failure}: ${explain(error)}. Please try again.`);
  }
  isBusy = false;
  render();
}

function render() {
  const { answers, classes, total } = study;
  const earlier = answers[position]?.class === choice ? answers[position] : undefined;
  const canChoose = !isBusy && !picture.hidden;
  say("#place", position < total ? `Photograph ${position + 1} of ${total}` : `All ${total} answered`);
  find("#progress", HTMLProgressElement).value = answers.length / (total || 1);
  find("#controls", HTMLElement).ariaBusy = String(isBusy);
  for (const [index, { name }] of classes.entries()) {
    Object.assign(button(`class-${index}`), { disabled: !canChoose, ariaPressed: String(name === choice) });
  }
  for (const [id, confident] of Object.entries({ confident: true, unsure: false })) {
    const ariaPressed = String(earlier?.confident === confident);
    Object.assign(button(id), { disabled: !canChoose || choice === undefined, ariaPressed });
  }
  button("back").disabled = isBusy || position === 0;
  button("forward").disabled = isBusy || position >= answers.length;
}

async function begin() {
  study = await (await request("reader", token)).json();
  for (const [index, { name, label }] of study.classes.entries()) {
    const key = index < 9 ? String(index + 1) : "";
    const element = Object.assign(copy("#class"), { id: `class-${index}`, ariaKeyShortcuts: key });
    say("kbd", key, element);
    say("span", sentence(label), element);
    element.onclick = () => {
      choice = name;
      render();
    };
    find("#classes", HTMLElement).append(element);
  }
  say("#reader", study.name);
  await goTo(study.answers.length);
  find("#controls", HTMLElement).hidden = false;
}

button("confident").onclick = () => answer(true);
button("unsure").onclick = () => answer(false);
button("back").onclick = () => attempt("The photograph did not come", () => goTo(position - 1));
button("forward").onclick = () => attempt("The photograph did not come", () => goTo(position + 1));
button("zoom-in").onclick = () => viewer.zoom(ZOOM_STEP);
button("zoom-out").onclick = () => viewer.zoom(1 / ZOOM_STEP);
button("fit").onclick = () => viewer.fit();
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const arrow = ARROWS[event.key];
  const key = event.key.toUpperCase();
  const target = [...document.querySelectorAll("button")].find((it) => it.ariaKeyShortcuts?.split(" ").includes(key));
  if (arrow) viewer.pan(arrow[0] * PAN_STEP, arrow[1] * PAN_STEP);
  // A key that is held down must not run through the photographs.
  else if (!event.repeat) target?.click();
  if (arrow || target) event.preventDefault();
};
// Another reader's link differs only in its fragment, which a browser does not load afresh.
window.onhashchange = () => location.reload();
attempt("The study did not load", begin);
