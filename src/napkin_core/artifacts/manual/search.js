// Each of SECTIONS is an address, the label of its link, the section's title, and its text.
const MOST_FOUND = 40;
const [box, found, page] = ["search", "found", "page"].map((id) => document.getElementById(id));

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function score(words, [, , title, text]) {
  const [head, body] = [title.toLowerCase(), text.toLowerCase()];
  const each = words.map((word) => 10 * head.includes(word) + Math.min(body.split(word).length - 1, 5));
  return each.includes(0) ? 0 : each.reduce((a, b) => a + b, 0);
}

function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = SECTIONS.map((section) => [score(words, section), section]).filter(([points]) => points);
  hits.sort((a, b) => b[0] - a[0]);
  found.replaceChildren(element("h1", { textContent: hits.length ? "Found" : "Nothing found" }));
  for (const [, [href, label, , text]] of hits.slice(0, MOST_FOUND)) {
    const start = Math.max(text.toLowerCase().indexOf(words[0]) - 60, 0);
    found.append(
      element("a", { href, textContent: label }),
      element("p", { textContent: `${start ? "…" : ""}${text.slice(start, start + 180)}…` }),
    );
  }
  page.hidden = words.length > 0;
  found.hidden = !page.hidden;
}

box.addEventListener("input", search);
document.addEventListener("click", (event) => {
  // A link to a part of this page loads nothing, so the page must be shown again.
  if (event.target.closest("a[href]")) {
    box.value = "";
    search();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});
document.querySelector("nav [aria-current]").parentElement.scrollTop =
  document.querySelector("nav [aria-current]").offsetTop - 200;
