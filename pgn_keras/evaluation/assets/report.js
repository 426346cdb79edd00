"use strict";

const HINT = "Point at or tab to a summary word to see where it came from.";
const NAMED_LINKS = 3;

const figure = (word, name) => word.style.getPropertyValue(`--${name}`);

function connect(article) {
  const steps = article.querySelector(".steps");
  const source = article.querySelector(".source");
  const readout = article.querySelector(".readout");
  const words = [...source.querySelectorAll("span")];
  const marked = [];

  function mark(word, name, weight = 1) {
    word.classList.add(name);
    word.style.setProperty(`--${name}`, Math.sqrt(weight)); // The root keeps small weights visible.
    marked.push([word, name]);
  }

  function describe(links) {
    const named = links.slice(0, NAMED_LINKS);
    return named.map(([i, weight]) => `“${words[i].textContent}” ${weight.toFixed(3)}`).join(", ");
  }

  // Lights the source of a summary word, or puts the article at rest when given null.
  function show(step) {
    for (const [word, name] of marked.splice(0)) word.classList.remove(name);
    source.classList.toggle("lit", step !== null);
    if (step === null) {
      readout.textContent = steps.querySelector("button") ? HINT : "";
      return;
    }
    mark(step, "current");
    const pGen = figure(step, "p-gen");
    const lines = [`“${step.textContent}”${pGen && ` · p_gen ${pGen}`}`];
    const attended = JSON.parse(step.dataset.attended);
    for (const [i, weight] of attended) mark(words[i], "attended", weight);
    lines.push(`Attended to ${describe(attended) || "no word in particular"}`);
    if (step.dataset.copied) {
      const copied = JSON.parse(step.dataset.copied);
      for (const [i, weight] of copied) mark(words[i], "copied", weight);
      lines.push(copied.length ? `Copied from ${describe(copied)}` : "Not copied");
    }
    readout.textContent = lines.join("\n");
  }

  // The gaps between words change nothing, so the article does not flicker along a line.
  steps.addEventListener("pointerover", ({ target }) => target.matches("button") && show(target));
  steps.addEventListener("pointerleave", () => show(steps.querySelector(":focus")));
  steps.addEventListener("focusin", ({ target }) => show(target));
  steps.addEventListener("focusout", () => show(null));
  // Safari does not focus a button that is clicked or tapped.
  steps.addEventListener("click", ({ target }) => target.focus());

  source.addEventListener("pointerover", ({ target }) => {
    if (target === source) return;
    const [coverage, idf] = [figure(target, "coverage"), figure(target, "idf")];
    if (coverage) target.title = `coverage ${coverage}${idf && `, IDF ${idf}`}`;
  });

  const topIdf = words.reduce((top, word) => Math.max(top, Number(figure(word, "idf"))), 0);
  source.style.setProperty("--top-idf", topIdf || 1);
  show(null);
}

document.querySelectorAll("article").forEach(connect);
