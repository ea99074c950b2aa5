// The Import dialog: it shows how far the import has come, and Cancel stops it.
"use strict";

{
  const ASK_EVERY_MS = 500;
  const form = document.getElementById("importing");
  const dialog = form.closest("dialog");
  const outcome = form.querySelector(".outcome");
  const cancel = form.querySelector("[data-closes]");
  let current = null; // the import that is being followed

  function say(text) {
    outcome.replaceChildren(Object.assign(document.createElement("p"), { textContent: text }));
  }

  form.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
    const sent = (current = { xhr, key: requestConfig.headers["Idempotency-Key"] });
    say("Sending the file…");
    xhr.upload.addEventListener("progress", ({ loaded, total }) => {
      sent.isUploaded = loaded === total;
      if (!sent.mustStop) say(sent.isUploaded ? "Checking the file…" : `Sending the file: ${Math.floor((100 * loaded) / total)}%`);
    });
    xhr.addEventListener("loadend", () => {
      sent.isLost = isLost(xhr) || xhr.status === 202;
      if (sent.isLost) return;
      current = null;
      cancel.textContent = "Cancel";
    });
    follow(sent);
  });

  // The import outlives a lost connection, so this asks until it has the account.
  async function follow(sent) {
    while (current === sent) {
      const body = new URLSearchParams({ csrf_token: form.elements.csrf_token.value, stop: sent.mustStop ? "yes" : "" });
      const headers = { ...sessionHeaders, "Idempotency-Key": sent.key };
      const { status, html } = await fetchPart(`${form.action}/progress`, { method: "POST", body, headers });
      if (current !== sent) return;
      sent.isOutOfReach = status !== 200 && status !== 204;
      tell("out-of-date", sent.isOutOfReach && problemIn(html));
      if (status === 200) {
        outcome.innerHTML = html;
        showTimes();
      }
      if (outcome.querySelector(".final")) current = null;
      await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
    }
  }

  dialog.addEventListener("cancel", (event) => {
    if (!current || (current.mustStop && current.isOutOfReach)) return; // then nothing is gained by staying
    event.preventDefault();
    current.mustStop = dialog.isPageStale = true;
    cancel.textContent = "Stopping…";
    if (!current.isUploaded) current.xhr.abort();
  });
}
