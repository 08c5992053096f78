// What the user has selected: the key of an item, or null. The item may be absent for a while.
import { storedSelection } from "./stored.js";

let selected = storedSelection.get();
const listeners = [];

export const selection = () => selected;
export const onSelect = (listener) => listeners.push(listener);

export function select(key) {
  selected = key;
  storedSelection.set(key);
  for (const listener of listeners) listener(key);
}
