// Copying by a button or by selecting a formula, and downloading a figure.

"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within.querySelector(selector);
document.documentElement.classList.add("scripted");

all("figure").forEach((figure, n) =>
  one(".download", figure).addEventListener("click", () => {
    const text = new XMLSerializer().serializeToString(one("svg", figure));
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    Object.assign(document.createElement("a"), { href, download: `figure-${n + 1}.svg` }).click();
  }),
);

for (const tray of all(".take")) {
  all("button", tray).forEach((button, n) =>
    button.addEventListener("click", async () => {
      const source = all("pre", tray)[n],
        status = one("[role=status]", tray);
      try {
        await navigator.clipboard.writeText(source.textContent);
        status.textContent = `Copied. ${source.dataset.note ?? ""}`;
      } catch {
        // A page served without HTTPS has no clipboard.
        one("details", tray).open = true;
        getSelection().selectAllChildren(source);
        status.textContent = "Selected below, for you to copy.";
      }
    }),
  );
}

// Typeset mathematics would copy as one token a line.
document.addEventListener("copy", (event) => {
  const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
  const node = range?.commonAncestorContainer,
    element = node?.closest ? node : node?.parentElement;
  const touches = all("math", element ?? document).some((math) => range?.intersectsNode(math));
  const source = element?.closest("[data-text]");
  if (source && (touches || element.closest("math"))) {
    event.clipboardData.setData("text/plain", source.dataset.text);
    event.preventDefault();
  }
});
