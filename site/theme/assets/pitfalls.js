// Filters the list of all pitfalls. The filters live in the address, so a filtered list can be linked to.
(() => {
  const form = document.querySelector("form.kb-filters");
  if (!form) return;

  // A pasted error holds names and numbers of the reader's own, so a pitfall need not match every word.
  const LEAST_SHARE = 0.5;
  const FILTERS = ["bottleneck", "arch", "operator", "evidence", "type"];
  const FILLERS = new Set("a an and are at but by for i in is it my of on the to was when why with".split(" "));
  const words = (text) => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).filter((word) => !FILLERS.has(word));
  const knows = (known, word) => known.some((each) => each.startsWith(word));
  const total = (asked) => asked.reduce((sum, each) => sum + each.weight, 0);
  const share = (asked, known) => total(asked.filter((each) => knows(known, each.word))) / total(asked);

  const rows = [...document.querySelectorAll(".kb-pitfalls li")].map((item) => {
    const note = item.querySelector(".kb-symptom");
    const phrases = note.dataset.phrases.split(" ¦ ").map((text) => ({ text, words: words(text) }));
    const own = words(item.textContent);
    return { item, note, phrases, own, all: [...own, ...phrases.flatMap((phrase) => phrase.words)] };
  });

  // A rare word says more than "kernel" does. One that no pitfall has counts as a common one.
  function weighed(word) {
    const count = rows.filter((row) => knows(row.all, word)).length;
    return { word, weight: count ? 1 + Math.log(rows.length / count) : 1 };
  }

  function match(row, text, asked) {
    if (!asked.length) return { score: 1, passes: true, phrase: row.phrases[0].text };
    const quoted = (phrase) => phrase.words.length > 1 && text.toLowerCase().includes(phrase.text.toLowerCase());
    const scored = row.phrases.map((phrase) => ({ phrase: phrase.text, score: quoted(phrase) ? 2 : share(asked, phrase.words) }));
    const best = scored.reduce((a, b) => (b.score > a.score ? b : a));
    const overall = share(asked, row.all);
    const score = overall + Math.max(best.score, share(asked, row.own));
    return { score, passes: overall >= LEAST_SHARE || best.score > 1, phrase: best.phrase };
  }

  function update() {
    const chosen = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
    const text = chosen.symptom ?? "";
    const asked = words(text).map(weighed);
    const matches = rows.map((row) => ({ row, ...match(row, text, asked) })).sort((a, b) => b.score - a.score);
    for (const { row, passes, phrase } of matches) {
      const has = (name) => !chosen[name] || row.note.dataset[name].split(" ").includes(chosen[name]);
      row.item.hidden = !(passes && FILTERS.every(has));
      row.note.textContent = phrase;
      row.item.parentNode.append(row.item);
    }
    const shown = rows.filter((row) => !row.item.hidden).length;
    const advice = shown ? "" : ". Try fewer words or filters, or the search at the top, which reads whole pages.";
    form.querySelector("output").textContent = `${shown} of ${rows.length} ${form.dataset.noun}s${advice}`;
    return chosen;
  }

  for (const [name, value] of new URLSearchParams(location.search)) {
    if (form.elements.namedItem(name)) form.elements.namedItem(name).value = value;
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => history.replaceState(null, "", `?${new URLSearchParams(update())}`));
  update();
})();
