// Lights up the causes of the emotion that is pointed at or, failing that, of the one in focus.
function light(event) {
  const emotion = event.target.closest("[data-causes]") ?? document.activeElement.closest("[data-causes]");
  for (const mark of lit.splice(0)) mark.classList.remove("lit");
  if (!emotion) return;
  for (const cause of emotion.dataset.causes.split(" ").filter(Boolean)) {
    const [turn, start, end] = cause.split(":").map(Number);
    const marks = emotion.closest("ol").children[turn].querySelectorAll("mark");
    lit.push(...[...marks].filter((mark) => start <= mark.dataset.at && mark.dataset.at < end));
  }
  for (const mark of lit) mark.classList.add("lit");
}

function find() {
  const words = search.value.toLowerCase();
  texts ??= dialogues.map((dialogue) => dialogue.textContent.toLowerCase());
  dialogues.forEach((dialogue, at) => (dialogue.hidden = !texts[at].includes(words)));
  document.querySelector("output").value = `${dialogues.filter((dialogue) => !dialogue.hidden).length} listed`;
}

function openLinked(event) {
  const dialogue = document.querySelector(event.currentTarget.hash);
  Object.assign(dialogue, { hidden: false, open: true });
}

const lit = [];
const dialogues = [...document.querySelectorAll(".dialogue")];
const search = document.querySelector("input");
let texts;

document.body.addEventListener("mouseover", light);
document.body.addEventListener("focusin", light);
search.addEventListener("input", find);
for (const link of document.querySelectorAll(".links a")) link.addEventListener("click", openLinked);
