// The pad and the bars. All reading of pictures happens in Python, as it does for `predict`.

const $ = (selector, within = document) => within.querySelector(selector);
const copy = (template) => $(template).content.firstElementChild.cloneNode(true);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

const { digits, dark, models, limit } = await (await fetch("models")).json();
const canvas = $("canvas");
const pad = canvas.getContext("2d", { willReadFrequently: true });
const hint = digits ? "Or drop a photo on the page." : "It should look like the training pictures.";
let latest = 0; // the number of the question whose answer is wanted
let pen = null; // the pointer that is drawing, and where it is
let showsPhoto = false;

if (!digits) $("h1").textContent = "Draw, or drop a picture";
const cards = models.map(({ title, classes }) => {
  const card = $("main").appendChild(copy("#model"));
  $("h2", card).textContent = title;
  for (const name of classes) $(".name", $("ol", card).appendChild(copy("#class"))).textContent = name;
  return card;
});

function show({ seen, answers, error } = {}) {
  $("figure").hidden = !seen;
  if (seen) $("figure img").src = seen;
  const number = answers?.[0].confidence && !answers[0].probabilities;
  $("#status").textContent = error ?? (number ? "The bars are for one digit at a time." : hint);
  $("#status").classList.toggle("error", Boolean(error));
  cards.forEach((card, i) => {
    const { prediction = "", confidence, probabilities } = answers?.[i] ?? {};
    $("output", card).textContent = confidence ? `${prediction} · ${percent(confidence)}` : prediction;
    [...$("ol", card).children].forEach((row, c) => {
      $("meter", row).value = probabilities?.[c] ?? 0;
      $(".share", row).textContent = probabilities ? percent(probabilities[c]) : "";
      row.classList.toggle("chosen", models[i].classes[c] === prediction);
    });
  });
}

async function ask(body) {
  const question = ++latest;
  const reply = await fetch("predict", { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "losslab does not answer. Is it still running?" }));
  if (question === latest) show(reply);
}

function clear() {
  latest++;
  showsPhoto = false;
  pad.fillStyle = dark ? "black" : "white";
  pad.fillRect(0, 0, canvas.width, canvas.height);
  show();
}

function drawTo(event) {
  const box = canvas.getBoundingClientRect();
  const scale = canvas.width / box.width;
  const to = [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  Object.assign(pad, { strokeStyle: dark ? "white" : "black", lineWidth: 16, lineCap: "round" });
  pad.beginPath();
  pad.moveTo(...(pen.at ?? to));
  pad.lineTo(to[0] + 0.01, to[1]); // a line without length would leave no dot
  pad.stroke();
  pen.at = to;
}

canvas.onpointerdown = (event) => {
  if (pen || event.button) return;
  if (showsPhoto) clear();
  canvas.setPointerCapture(event.pointerId);
  pen = { id: event.pointerId };
  drawTo(event);
};
canvas.onpointermove = (event) => pen?.id === event.pointerId && drawTo(event);
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (pen?.id !== event.pointerId) return;
  pen = null;
  // toBlob would wait until the browser is idle.
  ask(Uint8Array.from(atob(canvas.toDataURL().split(",")[1]), (character) => character.charCodeAt(0)));
};

async function open(file) {
  if (!file) return;
  clear();
  if (file.size > limit) return show({ error: `That file is larger than ${limit / 1e6} MB.` });
  showsPhoto = true;
  ask(file);
  const question = latest;
  const photo = await createImageBitmap(file).catch(() => null); // Python reads some that browsers do not
  if (!photo || question !== latest) return;
  const scale = canvas.width / Math.max(photo.width, photo.height);
  const [width, height] = [scale * photo.width, scale * photo.height];
  pad.drawImage(photo, (canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
}

$("#clear").onclick = clear;
$("#choose").onclick = () => $("input").click();
$("input").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
document.onpaste = (event) => open(event.clipboardData.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
};
clear();
