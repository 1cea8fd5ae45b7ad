export interface Stored {
  get: () => string | null;
  set: (value: string | null) => void;
  subscribe: (listener: () => void) => () => void;
}

/** A value in localStorage that can be watched, from this tab and from others. */
export function stored(key: string): Stored {
  return {
    get: () => localStorage.getItem(key),
    set(value) {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, value);
      // Browsers tell only the other tabs.
      window.dispatchEvent(new StorageEvent("storage", { key }));
    },
    subscribe(listener) {
      const filter = (event: StorageEvent) => (event.key === key || event.key === null) && listener();
      window.addEventListener("storage", filter);
      return () => window.removeEventListener("storage", filter);
    },
  };
}
