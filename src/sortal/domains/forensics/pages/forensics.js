import { byId, call, download, onFiles } from "../web/shared.js";

const report = byId("report");
let latest;

onFiles(async ([file]) => {
  if (!file) return;
  const form = new FormData();
  form.append("file", file);
  byId("status").textContent = `Examining ${file.name}…`;
  report.hidden = byId("download").disabled = true;
  latest = file;
  const found = await call("forensics", form).catch((error) => ({ error: error.message }));
  if (latest !== file) return;
  byId("status").textContent = found.error ?? `Findings: ${found.findings.length}.`;
  if (found.error) return;
  report.srcdoc = found.page;
  report.hidden = byId("download").disabled = false;
});

report.onload = window.onresize = () => {
  report.style.height = `${report.contentDocument.body.scrollHeight + 8}px`;
};
byId("download").onclick = () => download(`${latest.name}.html`, new Blob([report.srcdoc]));
