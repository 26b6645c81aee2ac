"use strict";

// A browser prints nothing of what is folded, so those folds that are short enough open for as long as that takes.
addEventListener("beforeprint", () => {
  const folds = document.querySelectorAll("details.printed:not([open])");
  for (const fold of folds) fold.open = true;
  addEventListener("afterprint", () => folds.forEach((fold) => (fold.open = false)), { once: true });
});
