// Calls the public API, asking for the key when the service wants one.

let asking = null;

function askForKey(refused) {
  const dialog = document.getElementById("key");
  document.getElementById("key-note").textContent = refused
    ? "That key was not accepted."
    : "It is kept in this tab only.";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const form = dialog.querySelector("form");
      if (dialog.returnValue) sessionStorage.setItem("fmrec-key", form.key.value);
      form.reset();
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
  });
}

async function call(path, options = {}) {
  const key = sessionStorage.getItem("fmrec-key");
  const headers = { ...options.headers, ...(key && { "X-API-Key": key }) };
  const reply = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.status === 401 && (await (asking ??= askForKey(key)))) return call(path, options);
  const body = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(body.detail ?? `The service answered ${reply.status}.`);
  return body;
}

// get(["users", id, "ratings"], {n: 10})
export function get(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  return call(`${parts.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`);
}

export const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
