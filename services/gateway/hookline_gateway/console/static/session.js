// All tabs share one session. A page notices when another tab signs in with another key, and says so.
"use strict";

const { keyId, who } = document.getElementById("main").dataset;
const sessionHeaders = { "HX-Request": "true", "X-Key-Id": keyId };
let hasOtherKey = false;

document.addEventListener("htmx:configRequest", ({ detail }) => Object.assign(detail.headers, sessionHeaders));

// The status is 0 if no answer comes.
async function fetchPart(address, options = {}) {
  try {
    const reply = await fetch(address, { headers: sessionHeaders, signal: AbortSignal.timeout(30e3), ...options });
    return { status: reply.status, html: await reply.text() };
  } catch {
    return { status: 0, html: "" };
  }
}

const tabs = new BroadcastChannel("hookline-session");
tabs.postMessage({ keyId, who });
tabs.onmessage = ({ data }) => {
  hasOtherKey = data.keyId !== keyId;
  const text = `Another tab has signed in with a key of ${data.who}. This page is of ${who}, and has stopped: reload it`;
  tell("other-key", hasOtherKey && text);
};
