// The painting page. The server owns the strokes and the classes; this shows them, with what is unsaved on top.

import { byId, element, percent } from "../web/shared.js";
import { ask, Outbox } from "./outbox.js";
import { ERASER, Stage } from "./stage.js";

const BRUSH_WIDTHS = [2, 4, 7, 11, 17, 28, 45, 72], ZOOM_STEP = 1.5, KEYS = "1234567890";

let pictures = [], classes = [], painted = new Set();
/** The picture on screen: its name, and as they arrive its image, painting, map, cover and problem. */
let shown = { name: null };
let chosen = null, tool = "brush", isSpaceHeld = false, isMapShown = true;
let isMapping = false, isMapStale = false, edited = null;

const outbox = new Outbox((name, reply) => {
  if (name === shown.name) shown.painting = reply.painting;
  take(reply);
  refreshMap();
}, render);
const stage = new Stage(brush, (stroke) => {
  // randomUUID is missing on a phone that reaches the page without HTTPS.
  const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
  outbox.add("stroke", { picture: shown.name, id, ...stroke });
});

const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const strokes = () => outbox.applied(shown.name, shown.painting?.strokes ?? []);
const toUndo = () => strokes().findLast((one) => one.state === "done");
const toRedo = () => strokes().find((one) => one.state === "undone");

function brush() {
  const value = tool === "eraser" ? ERASER : chosen;
  if (tool === "move" || isSpaceHeld || value === null) return null;
  return { value, width: BRUSH_WIDTHS[byId("size").value] };
}

async function decoded(address) {
  const image = element("img", { src: address });
  await image.decode();
  return image;
}

/** Takes in what the server says of the classes and of which pictures have paint. */
function take(reply) {
  classes = reply.classes;
  if (!classes.some((one) => one.value === chosen)) chosen = classes[0]?.value ?? null;
  const before = painted;
  painted = new Set(reply.painted);
  for (const one of [...before, ...painted].filter((one) => before.has(one) !== painted.has(one))) {
    const place = pictures.indexOf(one);
    if (place >= 0) byId("pictures").options[place].text = title(one, place);
  }
  render();
}

function title(name, place) {
  return `${painted.has(name) ? "✓ " : ""}${place + 1}/${pictures.length} · ${name}`;
}

async function open(place) {
  if (!(place in pictures)) return;
  stage.finish();
  const opened = (shown = { name: pictures[place] });
  byId("pictures").selectedIndex = place;
  sessionStorage.picture = opened.name;
  render();
  await refresh();
  if (shown === opened) stage.fit();
}

/** Fetches the picture's strokes, which another tab may have changed. */
async function refresh() {
  const own = shown, body = { picture: own.name };
  try {
    own.image ??= await decoded((await ask("picture", body)).picture);
    const before = own.painting, reply = await ask("painting", body);
    if (own.painting === before) own.painting = reply.painting; // Or a save has overtaken this reply.
    own.problem = "";
    take(reply);
    refreshMap();
  } catch (error) {
    own.problem = `${own.painting ? "" : `Cannot paint on ${own.name}: `}${error.message}`;
    render();
  }
}

/** One request at a time: strokes made meanwhile are all in the next. A rough map is asked for again. */
async function refreshMap() {
  isMapStale = true;
  if (isMapping) return;
  isMapping = true;
  while (isMapStale && shown.painting) {
    isMapStale = false;
    const own = shown;
    render();
    try {
      const { map, cover, is_rough: isRough } = await ask("map", { picture: own.name });
      Object.assign(own, { map: map && (await decoded(map)), cover, problem: "" });
      isMapStale ||= isRough;
    } catch (error) {
      Object.assign(own, { map: null, cover: {}, problem: `There is no map. ${error.message}` });
    }
  }
  isMapping = false;
  render();
}

function hint() {
  if (shown.problem) return outbox.failure ? "" : shown.problem;
  if (!shown.image || !shown.painting) return "Opening…";
  if (classes.length < 2) return `Press “New” to name ${classes.length ? "a second class, such as the background" : "the first thing to paint, such as weed"}.`;
  const bare = classes.filter((one) => !one.pictures).map((one) => one.name);
  if (classes.length - bare.length < 2) return `Paint a stroke of ${bare.slice(0, 2).join(" and one of ")} to see the map.`;
  return isMapping && !shown.map ? "Drawing the map…" : "";
}

function render() {
  const size = shown.image && shown.painting?.size, unsaved = outbox.waiting.length;
  stage.show({
    size,
    picture: shown.image,
    map: isMapShown && shown.map,
    strokes: strokes().filter((one) => one.state === "done"),
    colours: new Map(classes.map((one) => [one.value, one.colour])),
  });
  renderClasses();
  byId("status").textContent = outbox.failure ? "Not saved" : unsaved ? "Saving…" : painted.size ? "Saved" : "";
  byId("status").className = outbox.failure ? "warning" : "soft";
  byId("failure").hidden = !outbox.failure;
  byId("cause").textContent = `${plural(unsaved, "change")} not saved. ${outbox.failure}`;
  byId("hint").hidden = !(byId("hint").textContent = hint());
  byId("stage").ariaBusy = isMapping || !size;
  byId("progress").textContent = `${painted.size} of ${plural(pictures.length, "picture")} painted.`;
  byId("undo").disabled = !toUndo();
  byId("redo").disabled = !toRedo();
  byId("add").classList.toggle("main", classes.length < 2);
  byId("edit").disabled = chosen === null;
  byId("previous").disabled = byId("pictures").selectedIndex < 1;
  byId("next").disabled = byId("pictures").selectedIndex >= pictures.length - 1;
  for (const name of ["eraser", "move"]) byId(name).ariaPressed = tool === name;
  byId("map").ariaPressed = isMapShown;
  byId("ink").classList.toggle("moving", !brush());
}

/** Buttons are kept while their classes are, so that a reply never swallows a click or the focus. */
function renderClasses() {
  const list = byId("classes"), values = classes.map((one) => one.value).join();
  if (list.dataset.values !== values) {
    list.dataset.values = values;
    list.replaceChildren(...classes.map(({ value, colour }) => element(
      "button", { onclick: () => choose(value) },
      element("i", { style: `background: ${colour}` }), element("span"), element("small"),
      ...(KEYS[value] ? [element("kbd", {}, KEYS[value])] : []),
    )));
  }
  classes.forEach(({ value, name }, place) => {
    const button = list.children[place];
    button.ariaPressed = tool === "brush" && value === chosen;
    button.querySelector("span").textContent = name;
    button.querySelector("small").textContent = shown.map ? percent(shown.cover[value] ?? 0) : "";
  });
}

function choose(value) {
  const place = classes.findIndex((one) => one.value === value);
  if (place < 0) return;
  [chosen, tool] = [value, "brush"];
  render();
  byId("classes").children[place].scrollIntoView({ block: "nearest", inline: "nearest" });
}

function setState(stroke, state) {
  if (stroke) outbox.add("undo", { picture: shown.name, id: stroke.id, state });
}

function askName(old) {
  edited = old;
  byId("name").value = old?.name ?? "";
  byId("name-error").textContent = "";
  byId("remove").hidden = !old;
  byId("naming").showModal();
  byId("name").select();
}

/** The dialog stays open, with the cause, unless the server has saved the change. */
async function changeClass(path, body) {
  try {
    if (path === "remove" && outbox.waiting.length) throw new Error("Some strokes are still unsaved. Try again once they are saved.");
    const reply = await ask(path, body);
    byId("naming").close();
    take(reply);
    choose(reply.value);
    if (path === "remove") await refresh();
  } catch (error) {
    byId("name-error").textContent = `Not saved. ${error.message}`;
  }
}

byId("name-form").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("name").value.trim();
  const heir = edited && classes.find((one) => one.value !== edited.value && one.name.toLowerCase() === name.toLowerCase());
  if (!heir) changeClass("class", { name, value: edited?.value });
  else if (confirm(`Merge “${edited.name}” into “${heir.name}” on every picture? This cannot be undone.`)) {
    changeClass("remove", { value: edited.value, heir: heir.value });
  }
};

const toggleTool = (name) => { tool = tool === name ? "brush" : name; render(); };
const resize = (steps) => { byId("size").valueAsNumber += steps; stage.showBrush(); };
const actions = {
  previous: () => open(byId("pictures").selectedIndex - 1),
  next: () => open(byId("pictures").selectedIndex + 1),
  add: () => askName(null),
  edit: () => askName(classes.find((one) => one.value === chosen)),
  cancel: () => byId("naming").close(),
  remove: () => confirm(`Remove “${edited.name}”, and erase its strokes on ${plural(edited.pictures, "picture")}? This cannot be undone.`)
    && changeClass("remove", { value: edited.value }),
  eraser: () => toggleTool("eraser"),
  move: () => toggleTool("move"),
  undo: () => setState(toUndo(), "undone"),
  redo: () => setState(toRedo(), "done"),
  map: () => { isMapShown = !isMapShown; render(); },
  fit: () => stage.fit(),
  in: () => stage.zoom(ZOOM_STEP),
  out: () => stage.zoom(1 / ZOOM_STEP),
  retry: () => outbox.send(),
  discard: () => { outbox.discard(); refresh(); },
  help: () => byId("helping").showModal(),
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
byId("size").oninput = () => stage.showBrush();
byId("pictures").onchange = () => open(byId("pictures").selectedIndex);

const BUTTON_KEYS = {
  arrowleft: "previous", arrowright: "next", n: "add", r: "edit", e: "eraser", v: "move", u: "undo", y: "redo",
  m: "map", f: "fit", "+": "in", "=": "in", "-": "out", "?": "help",
};
document.onkeydown = (event) => {
  const key = event.key.toLowerCase(), isControl = event.target.matches("input, select");
  if (document.querySelector("dialog[open]") || (isControl && key.startsWith("arrow"))) return;
  if ((event.ctrlKey && !event.altKey) || event.metaKey) { // AltGr, which types [ and ], is both.
    if (key !== "z" && key !== "y") return;
    byId(key === "y" || event.shiftKey ? "redo" : "undo").click();
  } else if (key === " " && byId("ink").matches(":hover")) {
    isSpaceHeld = true;
    render();
  } else if (key === "[" || key === "]") resize(key === "[" ? -1 : 1);
  else if (KEYS.includes(key)) choose(KEYS.indexOf(key));
  else if (key in BUTTON_KEYS && !(event.altKey && key.startsWith("arrow"))) byId(BUTTON_KEYS[key]).click();
  else return;
  event.preventDefault();
};
const letGo = () => { isSpaceHeld = false; render(); };
document.onkeyup = (event) => {
  if (event.key !== " " || !isSpaceHeld) return;
  event.preventDefault(); // Or it would also press the button that has the focus.
  letGo();
};
addEventListener("blur", letGo);
addEventListener("focus", () => shown.painting && refresh());

try {
  const state = await ask("state");
  ({ pictures } = state);
  painted = new Set(state.painted);
  pictures.forEach((name, place) => byId("pictures").add(new Option(title(name, place))));
  byId("command").textContent = state.command;
  take(state);
  await open(Math.max(0, pictures.indexOf(sessionStorage.picture)));
} catch (error) {
  shown.problem = error.message;
  render();
}
