import { byId, call, download, element, onFiles, percent } from "./shared.js";

const MOST_CARDS = 200;
const answers = [];
let model = { kind: "picture", details: [] };
let queue = Promise.resolve();

function card(answer, file) {
  const place = model.details.filter((key) => !key.startsWith("cover_")).slice(0, 2);
  const name = element("p", { className: "soft" }, [answer.path, ...place.map((key) => answer[key])].join(" "));
  if (answer.error) return element("li", {}, element("p", { className: "warning" }, answer.error), name);
  const pictures = element("div", { className: "pair" });
  if (answer.overlay && model.kind === "picture") {
    const original = element("img", { alt: "The picture", src: URL.createObjectURL(file) });
    original.onerror = () => original.remove(); // Browsers cannot show TIFF or HEIC.
    original.onload = () => URL.revokeObjectURL(original.src);
    pictures.append(original);
  }
  if (answer.overlay) pictures.append(element("img", { alt: `Heat map for ${answer.label}`, src: answer.overlay }));
  const figure = (label, text) => element("p", {}, element("strong", { dir: "auto" }, label), ` ${text}`);
  const verdict = model.task === "pixels"
    ? model.classes.filter((label) => answer[`cover_${label}`]).map((label) => figure(label, `covers ${percent(answer[`cover_${label}`])}`))
    : [figure(answer.label, `${percent(answer.confidence)} sure`)];
  const warning = answer.familiar ? "" : element("p", { className: "warning" }, "Unlike the training data: do not rely on this answer.");
  return element("li", {}, pictures, ...verdict, warning, name);
}

function timelineCard({ path, picture, colours, events }) {
  const key = (label) => element("i", { style: `background:${colours[label] ?? "none"}` });
  const row = (tag, cells) => element("tr", {}, ...cells.map((parts) => element(tag, { dir: "auto" }, ...[parts].flat())));
  const rows = events.slice(0, MOST_CARDS).map((one) => row("td", [
    [key(one.label), one.label ?? one.error], one.time.toLocaleString(), one.end.toLocaleString(),
    one.error ? "" : `${percent(one.confidence)}${one.familiar ? "" : ", unfamiliar"}`,
  ]));
  const more = events.length > MOST_CARDS ? `; the first ${MOST_CARDS} are listed` : "";
  const strange = events.reduce((sum, one) => sum + (one.familiar === false) * (one.end - one.time), 0) / events.at(-1).end;
  return element("li", { className: "timeline" },
    element("p", {}, element("strong", { dir: "auto" }, path)),
    element("div", { className: "scroll" }, element("img", { alt: `Timeline of ${path}`, src: picture })),
    element("p", { className: "row soft" }, ...Object.keys(colours).map((label) => element("span", { dir: "auto" }, key(label), label))),
    strange < 0.1 ? "" : element("p", { className: "warning" }, `${percent(strange)} of it is unlike the training data: do not rely on those answers.`),
    element("details", {}, element("summary", {}, `${events.length.toLocaleString()} ${events.length === 1 ? "event" : "events"}${more}`),
      element("table", {}, row("th", ["Label", "From", "To", "Sure"]), ...rows)));
}

async function classify(file) {
  const form = new FormData();
  form.append("file", file);
  let found, timeline;
  try {
    const plain = model.kind === "signal" ? await call("predict?timeline=true", form) : null;
    timeline = plain?.timelines?.[0];
    // A file of many rows or tiles has too many answers to explain each.
    found = (timeline ? plain : await call("explain", form).catch(() => plain ?? call("predict", form))).predictions;
  } catch (error) {
    found = [{ path: file.name, error: error.message }];
  }
  for (const { heat, overlay, ...kept } of found) answers.push(kept);
  if (timeline) model.details = [...new Set([...model.details, "time", "end"].filter((key) => key in found[0]))];
  byId("results").prepend(...(timeline ? [timelineCard(timeline)] : found.slice(0, MOST_CARDS).map((answer) => card(answer, file))));
  [...byId("results").children].slice(MOST_CARDS).forEach((old) => old.remove());
  byId("download").disabled = byId("clear").disabled = false;
}

function take(all) {
  queue = queue.then(async () => {
    for (const [done, file] of all.entries()) {
      byId("status").textContent = `Classifying ${done + 1} of ${all.length}…`;
      await classify(file);
    }
    const last = answers.at(-1);
    byId("status").textContent = last ? `${answers.length} done. Last: ${last.error ?? last.label}.` : "";
    await showDrift();
  }).catch(complain);
}

async function showDrift() {
  const drift = await call("drift");
  Object.assign(byId("advice"), { textContent: drift.advice, className: drift.retrain ? "warning" : "" });
  const row = (title, { now, training }) => element("tr", {}, element("th", { dir: "auto" }, title),
    element("td", {}, drift.answers ? percent(now) : "–"), element("td", {}, percent(training)));
  const mix = Object.entries(drift.class_mix).sort((a, b) => b[1].now - a[1].now).slice(0, 12);
  byId("drift").replaceChildren(
    element("tr", { className: "soft" }, ...["", `Latest ${drift.answers}`, "Training"].map((text) => element("th", {}, text))),
    row("Unfamiliar", drift.unfamiliar_share),
    row("Mean confidence", drift.mean_confidence),
    ...mix.map(([name, shares]) => row(`Share of ${name}`, shares)),
  );
}

function cell(value) {
  const text = String(value ?? "");
  // A leading quote keeps a spreadsheet from running the text as a formula.
  const inert = /^\s*[=+\-@\t\r]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}

async function useCamera() {
  const video = byId("video");
  if (video.srcObject) {
    const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => blob && take([new File([blob], `camera-${answers.length + 1}.jpg`)]), "image/jpeg", 0.92);
  } else if (navigator.mediaDevices) {
    showCamera(await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }));
  } else {
    byId("capture").click(); // Without HTTPS, a phone offers only its own camera app.
  }
}

function showCamera(stream) {
  byId("video").srcObject?.getTracks().forEach((track) => track.stop());
  byId("video").srcObject = stream;
  byId("video").hidden = byId("stop").hidden = !stream;
  byId("camera").textContent = stream ? "Take a picture" : "Use the camera";
}

function complain(error) {
  byId("status").textContent = error.message;
}

onFiles(take);
byId("forensics").hash = location.hash;
byId("camera").onclick = () => useCamera().catch(complain);
byId("stop").onclick = () => showCamera(null);
byId("download").onclick = () => {
  const columns = ["path", "label", "confidence", "familiar", "error", ...model.details];
  const lines = [columns, ...answers.map((answer) => columns.map((key) => cell(answer[key])))];
  download("predictions.csv", new Blob([lines.map((line) => `${line.join(",")}\n`).join("")]));
};
byId("clear").onclick = () => {
  answers.length = 0;
  byId("results").replaceChildren();
  byId("status").textContent = "";
  byId("download").disabled = byId("clear").disabled = true;
};

call("model").then((about) => {
  model = about;
  const more = about.classes.length > 12 ? ` and ${about.classes.length - 12} more` : "";
  byId("about").textContent = `Tells apart: ${about.classes.slice(0, 12).join(", ")}${more}`;
  byId("noun").textContent = about.kind === "picture" ? "pictures" : "signals, sounds or recordings";
  byId("camera").hidden = about.kind !== "picture";
  return showDrift();
}).catch(complain);
