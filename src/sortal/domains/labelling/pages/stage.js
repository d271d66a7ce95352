// The picture with its map and strokes, and the gestures on it. It knows nothing of the server.

import { byId } from "../web/shared.js";

export const ERASER = 255;
const MAP_OPACITY = 0.42, MOST_ZOOM = 40, MOST_POINTS = 10_000;
const PINCH_MS = 300; // A second finger this soon means that the first never meant to paint.

const ink = byId("ink"), photo = byId("photo"), cursor = byId("cursor");
const rounded = (value) => Math.round(100 * value) / 100;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  #scene = { size: null, picture: null, map: null, strokes: [], colours: new Map() };
  #view = { x: 0, y: 0, scale: 1 };
  #isFitted = true;
  #pointers = new Map();
  #drawing = null;
  #frame = 0;

  /** `brush()` gives { value, width on screen }, or null to move. `onStroke` gets each finished one. */
  constructor(brush, onStroke) {
    Object.assign(this, { brush, onStroke });
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.#moveBy(0, 0))).observe(ink);
    ink.onpointerdown = (event) => this.#press(event);
    ink.onpointermove = (event) => this.#drag(event);
    ink.onpointerup = ink.onpointercancel = (event) => this.#release(event);
    ink.onpointerleave = () => { cursor.hidden = true; };
    ink.oncontextmenu = (event) => event.preventDefault();
    ink.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
      this.zoom(Math.exp(-clamp(pixels, -200, 200) / 400), this.#place(event));
    }, { passive: false });
  }

  show(changes) {
    Object.assign(this.#scene, changes);
    this.#redraw();
  }

  /** Hands over the stroke in progress, as before the picture changes. */
  finish() {
    const drawing = this.#drawing;
    this.#drawing = null;
    if (drawing) this.onStroke(drawing.stroke);
  }

  fit() {
    if (!this.#scene.size) return;
    const [width, height] = this.#scene.size, scale = this.#fittingScale();
    this.#view = { scale, x: (ink.clientWidth - scale * width) / 2, y: (ink.clientHeight - scale * height) / 2 };
    this.#isFitted = true;
    this.#redraw();
  }

  zoom(factor, [x, y] = [ink.clientWidth / 2, ink.clientHeight / 2]) {
    if (!this.#scene.size) return;
    const view = this.#view, fitting = this.#fittingScale();
    const change = clamp(view.scale * factor, fitting / 2, Math.max(MOST_ZOOM, fitting)) / view.scale;
    view.scale *= change;
    this.#moveBy((x - view.x) * (1 - change), (y - view.y) * (1 - change));
  }

  /** The brush's outline, at the pointer or in the middle. */
  showBrush([x, y] = [ink.clientWidth / 2, ink.clientHeight / 2]) {
    const width = this.brush()?.width;
    cursor.hidden = !width;
    Object.assign(cursor.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${width}px` });
  }

  #fittingScale() {
    const [width, height] = this.#scene.size;
    return Math.min(ink.clientWidth / width, ink.clientHeight / height);
  }

  /** Some of the picture always stays in sight. */
  #moveBy(right, down) {
    if (!this.#scene.size) return;
    const view = this.#view, [width, height] = this.#scene.size, kept = 40;
    view.x = clamp(view.x + right, kept - view.scale * width, ink.clientWidth - kept);
    view.y = clamp(view.y + down, kept - view.scale * height, ink.clientHeight - kept);
    this.#isFitted = false;
    this.#redraw();
  }

  #place(event) {
    const box = ink.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #press(event) {
    const drawing = this.#drawing;
    if (!this.#scene.size || (drawing && drawing.pointerType !== "touch")) return; // A palm beside a pen.
    if (event.pointerType !== "touch") this.#pointers.clear();
    ink.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#place(event));
    if (drawing) {
      const isMeant = event.pointerType === "touch" && event.timeStamp - drawing.start > PINCH_MS && drawing.stroke.points.length > 4;
      if (isMeant) this.finish();
      this.#drawing = null;
    }
    const brush = this.brush();
    if (brush && this.#pointers.size === 1 && event.button === 0) {
      const radius = clamp(rounded(brush.width / 2 / this.#view.scale), 0.5, Math.max(...this.#scene.size));
      this.#drawing = { start: event.timeStamp, pointerType: event.pointerType, stroke: { value: brush.value, radius, points: [] } };
      this.#extend(event);
    }
    this.#redraw();
  }

  #extend(event) {
    const { x, y, scale } = this.#view, [left, top] = this.#place(event), { stroke } = this.#drawing;
    const point = [rounded((left - x) / scale), rounded((top - y) / scale)], last = stroke.points.at(-1);
    if (last && Math.hypot(point[0] - last[0], point[1] - last[1]) * scale < 2) return;
    stroke.points.push(point);
    if (stroke.points.length === MOST_POINTS) {
      this.#drawing.stroke = { ...stroke, points: [point] };
      this.onStroke(stroke);
    }
    if (!this.#frame) this.#draw(ink.getContext("2d"), { ...stroke, points: stroke.points.slice(-2) });
  }

  #drag(event) {
    if (event.pointerType !== "touch") this.showBrush(this.#place(event));
    const before = this.#pointers.get(event.pointerId), now = this.#place(event);
    if (!before) return;
    this.#pointers.set(event.pointerId, now);
    if (this.#drawing) {
      const steps = event.getCoalescedEvents?.() ?? [];
      for (const step of steps.length ? steps : [event]) this.#extend(step);
      return;
    }
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (!other) return this.#moveBy(now[0] - before[0], now[1] - before[1]);
    const apart = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
    this.zoom(apart(now) / apart(before), [(before[0] + other[0]) / 2, (before[1] + other[1]) / 2]);
    this.#moveBy((now[0] - before[0]) / 2, (now[1] - before[1]) / 2);
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    if (event.type === "pointerup") this.finish();
    this.#drawing = null;
    this.#redraw();
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const { size, picture, map, strokes } = this.#scene;
      const [below, above] = [photo, ink].map((canvas) => this.#cleared(canvas));
      if (!size) return;
      below.drawImage(picture, 0, 0, ...size);
      below.globalAlpha = MAP_OPACITY;
      if (map) below.drawImage(map, 0, 0, ...size);
      above.rect(0, 0, ...size);
      above.clip();
      for (const stroke of strokes) this.#draw(above, stroke);
      if (this.#drawing) this.#draw(above, this.#drawing.stroke);
    });
  }

  /** Its context, which then draws in the picture's pixels. */
  #cleared(canvas) {
    const { x, y, scale } = this.#view, context = canvas.getContext("2d");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(scale, 0, 0, scale, x, y);
    return context;
  }

  #draw(context, { value, radius, points }) {
    context.globalCompositeOperation = value === ERASER ? "destination-out" : "source-over";
    context.strokeStyle = context.fillStyle = this.#scene.colours.get(value) ?? "#888";
    context.lineWidth = 2 * radius;
    context.lineCap = context.lineJoin = "round";
    context.beginPath();
    for (const point of points) context.lineTo(...point);
    context.stroke();
    context.beginPath();
    context.arc(...points[0], radius, 0, 2 * Math.PI);
    context.fill();
  }
}
