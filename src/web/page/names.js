// What a card calls a node. A name that is cut off at its end may read like another, and then other parts of it go.

// In narrow letters: what fits from near, and from far.
const ROOM = { near: 19, far: 12 };

const widthOf = (text) => [...text].reduce((sum, letter) => sum + (letter >= "\u1100" ? 2 : 1), 0);
const endingsOf = (parts) => parts.map((_, at) => parts.slice(at).join(""));

function headOf(name, room) {
  const letters = [...name];
  while (widthOf(letters.join("")) > room) letters.pop();
  return letters.join("");
}

// The first short form that could stand for none of the others. Best is an ending, and best is to cut between words.
function shortFormOf(name, others, room) {
  const words = name.split(/(?<=[-_.])/);
  const [byWord, byLetter] = [endingsOf(words), endingsOf([...name])];
  const firstWord = headOf(words[0].replace(/[-_.]$/, ""), room / 2);
  for (const head of ["", firstWord, ...Array.from({ length: room }, (_, at) => headOf(name, at + 1))])
    for (const endings of [byWord, byLetter]) {
      const tail = endings.find((ending) => widthOf(head + ending) <= room);
      if (tail && !others.some((other) => other.startsWith(head) && other.endsWith(tail))) return `${head}…${tail}`;
    }
  const middles = [...byWord, ...byLetter].map((ending) => headOf(ending, room - 1));
  const middle = middles.find((text) => !others.some((other) => other.includes(text)));
  return middle && `…${middle}…`;
}

function textOf(name, names, room) {
  const [head, others] = [headOf(name, room - 2), names.filter((other) => other !== name)];
  if (widthOf(name) <= room || !others.some((other) => other.startsWith(head))) return name;
  // Names may differ in more places than there is room for.
  return shortFormOf(name, others, room - 2) ?? `${headOf(name, room - 6)}…(${names.indexOf(name) + 1})`;
}

// For each name, {near, far}.
export const cardNames = (names) =>
  new Map(names.map((name) => [name, { near: textOf(name, names, ROOM.near), far: textOf(name, names, ROOM.far) }]));
