// What a card calls a node. A name that is cut off at its end may read like its neighbour's, and then its start goes.

// In narrow letters: what fits from near, and what shows from far.
const ROOM = { near: 19, far: 10 };

const widthOf = (text) => [...text].reduce((sum, letter) => sum + (letter >= "\u1100" ? 2 : 1), 0);

function headOf(name, room) {
  const letters = [...name];
  while (widthOf(letters.join("")) > room) letters.pop();
  return letters.join("");
}

// The longest ending that fits, unless it takes more to tell it from the others. It starts at a word if it can.
function endingOf(name, others) {
  const endings = (parts) => parts.map((_, at) => parts.slice(at).join("")).slice(1);
  const tells = (text) => !others.some((other) => other.includes(headOf(text, ROOM.near - 2)) && (other.endsWith(text) || widthOf(text) >= ROOM.near));
  const telling = [...endings(name.split(/(?<=[-_.])/)), ...endings([...name])].filter(tells);
  const words = telling.filter((text) => /[-_.]/.test(name.at(-text.length - 1)));
  const fits = (text) => widthOf(text) < ROOM.near;
  return words.find(fits) ?? words.at(-1) ?? telling.find(fits) ?? telling.at(-1);
}

// For each name, {text, isAlike}. One that `isAlike` keeps its end when seen from far.
export function cardNames(names) {
  const [far, near] = [ROOM.far, ROOM.near - 2].map((room) => Map.groupBy(names, (name) => headOf(name, room)));
  return new Map(
    names.map((name) => {
      const alike = far.get(headOf(name, ROOM.far)).filter((other) => other !== name);
      const isMistakable = widthOf(name) > ROOM.near && near.get(headOf(name, ROOM.near - 2)).length > 1;
      const ending = isMistakable && endingOf(name, alike);
      return [name, { text: ending ? `…${ending}` : name, isAlike: alike.length > 0 }];
    }),
  );
}
