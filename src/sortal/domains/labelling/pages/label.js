import { byId, call, element, percent } from "../web/shared.js";

const KEYS = "1234567890";
const tab = String(Math.random());
const classes = new Map(); // Keeps its order, so that a class keeps its key.
const passed = new Set();
const undoable = [];
let items = [];
let current = 0;
let review = false;
let screen = {};

// Actions run one after another, so that fast typing loses nothing.
let queue = Promise.resolve();
function act(action) {
  queue = queue.then(action).then(draw).catch((error) => say(`Not saved: ${error.message}`, true));
}

function say(text, warning = false) {
  Object.assign(byId("status"), { textContent: text, className: warning ? "warning" : "soft" });
}

function draw() {
  const score = screen.score
    ? `Accuracy ${percent(screen.score.value)} (${percent(screen.score.low)} to ${percent(screen.score.high)}) on ${screen.scored} pictures drawn at random.`
    : "A score appears after a few screens.";
  byId("progress").textContent = `${screen.labelled} of ${screen.total} labelled. ${score}`;
  byId("command").textContent = screen.command;
  byId("undo").disabled = !undoable.length;
  byId("classes").replaceChildren(...[...classes].map(([name, count], place) => element("button",
    { onclick: () => act(() => assign(name)) }, KEYS[place] ? element("kbd", {}, KEYS[place]) : "", " ",
    element("bdi", {}, name), element("span", { className: "soft" }, ` ${count}`))));
  byId("grid").replaceChildren(...items.map(tile));
  byId("grid").children[current]?.focus();
}

function tile(item, place) {
  const longer = Math.max(item.width, item.height);
  const picture = element("img", { src: item.preview, alt: "" });
  Object.assign(picture.style, { width: `${100 * item.width / longer}%`, height: `${100 * item.height / longer}%` });
  const state = item.skipped ? "skipped" : item.label ? "saved" : "suggested";
  const text = item.skipped ? "skipped" : item.label || item.suggestion || "?";
  return element("button", {
    className: `${state}${place === current ? " current" : ""}`,
    tabIndex: place === current ? 0 : -1,
    title: item.name,
    ariaLabel: `${item.name}: ${state} ${text}`,
    onclick: () => act(() => (place === current ? zoom() : (current = place))),
  }, element("span", { className: "frame" }, picture), element("bdi", {}, text), item.note ? element("small", {}, item.note) : "");
}

async function nextScreen() {
  screen = await call("screen", { tab, passed: [...passed], review });
  const counts = new Map(screen.classes);
  for (const name of [...classes.keys(), ...counts.keys()]) classes.set(name, counts.get(name) ?? 0);
  items = screen.items;
  current = 0;
  if (!items.length) say(review ? "No suspects are left." : "No pictures are left to label.");
  else if (!classes.size) say("Press N to name the first picture's class.");
}

/** Show what the server saved, and what it refused because another tab was first. */
function absorb({ made, refused, labelled }) {
  const now = new Map([...Object.entries(refused), ...made.map(([name, , label]) => [name, label])]);
  for (const item of items) item.label = now.get(item.name) ?? item.label;
  for (const [, before, after] of made) {
    if (classes.has(before)) classes.set(before, classes.get(before) - 1);
    if (after && !after.includes(";")) classes.set(after, (classes.get(after) ?? 0) + 1);
  }
  screen.labelled = labelled;
  const conflicts = Object.keys(refused).length;
  say(conflicts ? `${conflicts} had been labelled elsewhere, and were left so.` : `Saved ${made.length}.`, conflicts > 0);
  return made;
}

async function save(path, body) {
  const shown = { items, current };
  const made = absorb(await call(path, body));
  if (made.length) undoable.push({ made, ...shown });
}

async function assign(label) {
  const item = items[current];
  if (!item) return void classes.set(label, classes.get(label) ?? 0);
  item.skipped = false;
  await save("labels", { changes: [[item.name, item.label, label]] });
  move(1);
}

async function confirm() {
  const suggested = items.filter((item) => !item.label && !item.skipped && item.suggestion);
  await save("labels", { changes: suggested.map((item) => [item.name, "", item.suggestion]) });
  for (const item of items) if (review || item.skipped) passed.add(item.name);
  await nextScreen();
}

async function undo() {
  const last = undoable.at(-1);
  if (!last) return;
  const reply = await call("labels", { changes: last.made.map(([name, before, after]) => [name, after, before]) });
  ({ items, current } = undoable.pop());
  say(`Undid ${absorb(reply).length}.`);
}

/** The typed name and the chosen class, or nothing if the dialog was cancelled. */
function ask(renaming) {
  const options = () => [...classes.keys()].map((name) => element("option", { value: name }, name));
  byId("old").replaceChildren(...options());
  byId("names").replaceChildren(...options());
  byId("old").value = items[current]?.label || items[current]?.suggestion || byId("old").value;
  byId("old-row").hidden = !renaming;
  byId("name").value = byId("naming").returnValue = "";
  byId("naming").showModal();
  return new Promise((done) => {
    byId("naming").onclose = () => done(byId("naming").returnValue && [byId("name").value.trim(), byId("old").value]);
  });
}

async function add() {
  const [name] = await ask(false);
  if (name) await assign(name);
}

async function rename() {
  const [name, old] = await ask(true);
  if (!name || !old || name === old) return;
  await save("rename", { old, new: name });
  classes.delete(old);
  for (const item of items) if (item.suggestion === old) item.suggestion = name;
}

async function zoom() {
  if (!items[current]) return;
  byId("large").src = (await call("zoom", { name: items[current].name })).picture;
  byId("zoom").showModal();
}

function move(step) {
  current = Math.max(0, Math.min(items.length - 1, current + step));
}

function spread() {
  const from = items[current]?.label ? items[current] : items[current - 1] ?? items[current];
  for (const item of items.slice(current)) item.suggestion = from.label || from.suggestion;
}

function skip() {
  if (items[current] && !items[current].label) items[current].skipped = !items[current].skipped;
  move(1);
}

const columns = () => getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
const ACTIONS = {
  arrowright: () => move(1), arrowleft: () => move(-1), arrowdown: () => move(columns()), arrowup: () => move(-columns()),
  enter: confirm, u: undo, n: add, r: rename, z: zoom, x: skip, a: spread,
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const onOtherButton = key === "enter" && event.target.matches("button") && !byId("grid").contains(event.target);
  // A held Enter would confirm screens that nobody has seen.
  if (key === "enter" && event.repeat) return event.preventDefault();
  if (document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey || onOtherButton) return;
  const seen = items;
  const name = key.length === 1 && [...classes.keys()][KEYS.indexOf(key)];
  const action = name ? () => assign(name) : ACTIONS[key];
  if (!action) return;
  event.preventDefault();
  act(() => (seen === items || key === "u") && action());
};
for (const [id, action] of Object.entries({ confirm, undo, add, rename })) {
  byId(id).onclick = () => { const seen = items; act(() => seen === items && action()); };
}
byId("review").onclick = () => act(() => {
  review = !review;
  byId("review").ariaPressed = review;
  return nextScreen();
});
act(nextScreen);
