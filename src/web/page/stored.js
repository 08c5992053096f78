// Values that outlive a reload of the page. A browser may forbid storage; the page then works without it.

function stored(area, name) {
  return {
    get() {
      try {
        return window[area].getItem(name);
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value) window[area].setItem(name, value);
        else window[area].removeItem(name);
        return true;
      } catch {
        return false;
      }
    },
  };
}

export const storedSelection = stored("sessionStorage", "selection");
export const storedTheme = stored("localStorage", "theme");
