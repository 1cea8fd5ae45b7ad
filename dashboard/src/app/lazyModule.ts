import { useEffect, useState } from "react";

/**
 * Makes a hook that gives a heavy module once it has loaded, and undefined until then.
 * React's own `lazy` would hold its fallback on screen for 300 ms, however soon the module came.
 */
export function lazyModule<Module>(load: () => Promise<Module>): () => Module | undefined {
  let loaded: Module | undefined;
  return function useModule() {
    const [module, setModule] = useState(loaded);
    useEffect(() => {
      load().then(
        (found) => setModule((loaded = found)),
        // Thrown while rendering, it reaches the page's error boundary.
        (error: unknown) =>
          setModule(() => {
            throw error;
          }),
      );
    }, []);
    return module;
  };
}
