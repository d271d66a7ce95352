// What the pages share. Users' text reaches a page only through textContent.

// A fragment is never sent to a server, so the token stays out of logs.
const token = new URLSearchParams(location.hash.slice(1)).get("token");

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${(100 * share).toFixed(share > 0.99 && share < 1 ? 1 : 0)}%`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The reply's JSON. A refusal throws, unless it still carries answers. */
export async function call(path, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body });
  if (response.status === 401) throw new Error("Add #token=YOUR_TOKEN to this page's address, and reload.");
  const reply = await response.json();
  if (!response.ok && !reply.predictions) throw new Error(reply.detail);
  return reply;
}

export function download(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

/** Calls `take` with the files that are chosen, dropped or pasted. */
export function onFiles(take) {
  byId("choose").onclick = () => byId("files").click();
  for (const input of document.querySelectorAll("input[type=file]")) {
    input.onchange = () => { take([...input.files]); input.value = ""; };
  }
  document.onpaste = (event) => take([...event.clipboardData.files]);
  document.ondragover = (event) => { event.preventDefault(); byId("drop").classList.add("over"); };
  document.ondragleave = () => byId("drop").classList.remove("over");
  document.ondrop = (event) => { event.preventDefault(); document.ondragleave(); take([...event.dataTransfer.files]); };
}
