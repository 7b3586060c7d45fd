/** One result on the page. */

import { copy, find, say, sentence } from "../common.js";

/**
 * As the server sends it.
 * @typedef {object} Result
 * @property {string} name
 * @property {string | null} patient
 * @property {string | null} eye
 * @property {string} urgency
 * @property {number} priority The greater, the sooner.
 * @property {string} action
 * @property {string} summary
 * @property {{label: string, probability: number, percent: string}[]} chances
 * @property {string} csv
 * @property {string | null} photograph
 * @property {{label: string, picture: string}[]} heatmaps
 */

/**
 * A browser can move a blob out to disk, which it cannot do with a string.
 * @param {string} base64
 */
function pictureUrl(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
}

export class Card {
  element = copy("#card");
  #image = find("img", HTMLImageElement, this.element);
  /** @type {{button: HTMLButtonElement, url: string}[]} */
  #heatmaps = [];
  #photograph = "";

  /**
   * @param {Result} result
   * @param {number} position Its file's place among those added.
   */
  constructor(result, position) {
    this.position = position;
    this.priority = result.priority;
    this.csv = result.csv;
    this.element.dataset.urgency = result.urgency;
    const whose = [result.patient && `patient ${result.patient}`, result.eye && `${result.eye} eye`];
    say(".action", result.action, this.element);
    say(".name", result.name, this.element);
    say(".whose", sentence(whose.filter(Boolean).join(", ")), this.element);
    say(".summary", sentence(result.summary), this.element);
    this.#addChances(result);
    this.#addPictures(result);
  }

  /** @param {Result} result */
  #addChances({ chances }) {
    find("details", HTMLElement, this.element).hidden = chances.length === 0;
    for (const { label, probability, percent } of chances) {
      const line = copy("#chance");
      say("dt", sentence(label), line);
      say(".percent", percent, line);
      find("progress", HTMLProgressElement, line).value = probability;
      find("dl", HTMLElement, this.element).append(line);
    }
  }

  /** @param {Result} result */
  #addPictures({ name, photograph, heatmaps }) {
    const frame = find(".picture", HTMLButtonElement, this.element);
    if (photograph === null) {
      Object.assign(frame, { disabled: true, textContent: "No picture", title: "" });
      return;
    }
    this.#photograph = pictureUrl(photograph);
    this.#image.alt = name;
    frame.onclick = () => {
      find("#enlarged div", HTMLElement).replaceChildren(this.#image.cloneNode());
      find("#enlarged", HTMLDialogElement).showModal();
    };
    this.#heatmaps = heatmaps.map(({ label, picture }, index) => {
      const button = document.createElement("button");
      button.textContent = `Heat map: ${label}`;
      button.onclick = () => this.show(button.ariaPressed === "true" ? null : index);
      find(".heatmaps", HTMLElement, this.element).append(button);
      return { button, url: pictureUrl(picture) };
    });
  }

  /** @param {number | null} heatmap Which to show; `null` for the plain photograph. */
  show(heatmap) {
    if (!this.#photograph) return;
    this.#image.src = this.#heatmaps[heatmap ?? -1]?.url ?? this.#photograph;
    for (const [index, { button }] of this.#heatmaps.entries()) button.ariaPressed = String(index === heatmap);
  }

  remove() {
    this.element.remove();
    for (const url of [this.#photograph, ...this.#heatmaps.map((it) => it.url)]) URL.revokeObjectURL(url);
  }
}
