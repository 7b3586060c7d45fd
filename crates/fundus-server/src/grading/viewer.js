/** Zooming and panning, by wheel, fingers, mouse or keys. */

const GREATEST_ZOOM = 12;
/** Pixels of scrolling that double the zoom. */
const WHEEL_DOUBLING = 300;

/** @typedef {{x: number, y: number}} Point In pixels from the middle of the stage. */

export class Viewer {
  #stage;
  #picture;
  #scale = 1;
  #shift = { x: 0, y: 0 };
  /** @type {Map<number, Point>} The fingers or buttons that are down. */
  #pointers = new Map();

  /**
   * @param {HTMLElement} stage
   * @param {HTMLElement} picture A square, fitted to the stage.
   */
  constructor(stage, picture) {
    this.#stage = stage;
    this.#picture = picture;
    stage.onwheel = (event) => {
      event.preventDefault();
      this.zoom(2 ** (-event.deltaY / WHEEL_DOUBLING), this.#point(event));
    };
    stage.ondblclick = (event) => (this.#scale > 1 ? this.fit() : this.zoom(3, this.#point(event)));
    stage.onpointerdown = (event) => {
      stage.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#point(event));
    };
    stage.onpointermove = (event) => this.#drag(event);
    stage.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    new ResizeObserver(() => this.pan(0, 0)).observe(stage);
  }

  fit() {
    this.zoom(0);
  }

  /**
   * @param {number} factor
   * @param {Point} fixed The point that stays where it is.
   */
  zoom(factor, fixed = { x: 0, y: 0 }) {
    const before = this.#scale;
    this.#scale = Math.min(Math.max(before * factor, 1), GREATEST_ZOOM);
    const growth = this.#scale / before - 1;
    this.pan((this.#shift.x - fixed.x) * growth, (this.#shift.y - fixed.y) * growth);
  }

  /**
   * Moves the picture, but no further than to its edge.
   * @param {number} across
   * @param {number} down
   */
  pan(across, down) {
    const { clientWidth: width, clientHeight: height } = this.#stage;
    const side = Math.min(width, height) * this.#scale;
    /** @type {(shift: number, room: number) => number} */
    const held = (shift, room) => Math.sign(shift) * Math.min(Math.abs(shift), Math.max(side - room, 0) / 2);
    this.#shift = { x: held(this.#shift.x + across, width), y: held(this.#shift.y + down, height) };
    this.#picture.style.transform = `translate(${this.#shift.x}px, ${this.#shift.y}px) scale(${this.#scale})`;
  }

  /** @param {MouseEvent} event */
  #point(event) {
    const { left, top, width, height } = this.#stage.getBoundingClientRect();
    return { x: event.clientX - left - width / 2, y: event.clientY - top - height / 2 };
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#point(event);
    const other = [...this.#pointers.values()].find((point) => point !== from);
    this.#pointers.set(event.pointerId, to);
    if (other) {
      /** @type {(point: Point) => number} */
      const span = (point) => Math.max(Math.hypot(point.x - other.x, point.y - other.y), 1);
      this.zoom(span(to) / span(from), { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
    }
    this.pan((to.x - from.x) / this.#pointers.size, (to.y - from.y) / this.#pointers.size);
  }
}
