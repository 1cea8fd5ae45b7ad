/**
 * What the browser service does inside a page. Chromium calls it on an element, or on nothing.
 * @this {HTMLInputElement}
 * @param {string} operation
 * @param {any} argument
 */
// oxlint-disable-next-line no-unused-vars
function inPage(operation, argument) {
  const element = this;
  const tidy = (/** @type {string | null | undefined} */ text) => (text ?? "").replace(/\s+/g, " ").trim();
  const store = () => (argument.area === "session" ? sessionStorage : localStorage);

  /** @param {Element} node */
  function isShown(node) {
    const { width, height } = node.getBoundingClientRect();
    return width > 0 && height > 0 && node.checkVisibility({ visibilityProperty: true });
  }

  /**
   * Also looks inside open shadow roots.
   * @param {string} css
   * @param {ParentNode} root
   * @returns {Element[]}
   */
  function queryAll(css, root = document) {
    const shadows = [...root.querySelectorAll("*")].flatMap((node) => node.shadowRoot ?? []);
    return [...root.querySelectorAll(css), ...shadows.flatMap((shadow) => queryAll(css, shadow))];
  }

  /**
   * Those whose text is the wanted one or, if there are none and it need not be exact, has it.
   * @param {Element[]} nodes
   * @param {(node: any) => string | null | undefined} textOf
   * @param {string} wanted
   * @param {boolean} exact
   */
  function withText(nodes, textOf, wanted, exact) {
    const equal = nodes.filter((node) => tidy(textOf(node)) === tidy(wanted));
    const has = (/** @type {Element} */ node) => tidy(textOf(node)).toLowerCase().includes(tidy(wanted).toLowerCase());
    return equal.length > 0 || exact ? equal : nodes.filter(has);
  }

  /**
   * @param {string} wanted
   * @param {boolean} exact
   */
  function byText(wanted, exact) {
    const textOf = (/** @type {HTMLInputElement} */ node) =>
      node.matches("input[type=submit], input[type=button]") ? node.value : node.textContent;
    const found = new Set(withText(queryAll(":not(html, head, head *, script, style)"), textOf, wanted, exact));
    return [...found].filter((node) => ![...node.children].some((child) => found.has(child)));
  }

  /** @param {string} selector */
  function all(selector) {
    const [, quote, text] = /^text=(["']?)(.*)\1$/s.exec(selector) ?? [];
    if (text !== undefined) return byText(text, quote !== "");
    if (!/^(xpath=|\(*\/)/.test(selector)) return queryAll(selector.replace(/^css=/, ""));
    const found = document.evaluate(selector.replace(/^xpath=/, ""), document, null, 7);
    const nodes = Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index));
    return nodes.filter((node) => node instanceof Element);
  }

  const best = (/** @type {Element[]} */ nodes) => nodes.find(isShown) ?? nodes[0] ?? null;
  /** A label stands for its field. */
  const field = () =>
    /** @type {HTMLInputElement} */ (element instanceof HTMLLabelElement ? (element.control ?? element) : element);
  const isEnabled = () => !field().matches(":disabled") && !field().closest("[aria-disabled=true]");

  /** @param {string[]} names */
  function announce(...names) {
    for (const name of names) field().dispatchEvent(new Event(name, { bubbles: true, composed: true }));
  }

  /** @type {Record<string, () => unknown>} */
  const operations = {
    first: () => best(all(argument)),
    count: () => all(argument).length,
    shows: () => tidy(document.body?.innerText).includes(tidy(argument)),
    address: () => location.href,
    nextTask: () => new Promise((resolve) => setTimeout(resolve)),
    find() {
      const { by, value, exact, n } = argument;
      if (by === "first" || by === "last" || by === "nth")
        return all(value).at({ first: 0, last: -1, nth: n ?? 0 }[/** @type {"nth"} */ (by)]);
      if (by === "text") return best(byText(value, exact));
      const labelOf = (/** @type {HTMLInputElement} */ node) =>
        node.ariaLabel ?? (node.ariaLabelledByElements ?? node.labels)?.[0]?.textContent;
      if (by === "label")
        return best(
          withText(queryAll("input, select, textarea, [aria-label], [aria-labelledby]"), labelOf, value, exact),
        );
      const attribute = by === "testid" ? "data-testid" : by;
      return best(
        withText(queryAll(`[${attribute}]`), (node) => node.getAttribute(attribute), value, exact || by === "testid"),
      );
    },
    lookClickable() {
      const isPointer = (/** @type {Element | null} */ node) =>
        node !== null && getComputedStyle(node).cursor === "pointer";
      const looksIt = (/** @type {Element} */ node) =>
        node.hasAttribute("onclick") || (isPointer(node) && !isPointer(node.parentElement));
      return queryAll("body :not(a, button, input, select, textarea)").filter(looksIt).filter(isShown).slice(0, 100);
    },
    showLabels() {
      const layer = document.documentElement.appendChild(document.createElement("architect-labels"));
      for (const { label, x, y } of argument) {
        const tag = layer.appendChild(document.createElement("span"));
        tag.textContent = label;
        tag.style.cssText = `all: initial; position: absolute; left: ${x + scrollX}px; top: ${y + scrollY}px; z-index: 2147483647;
          padding: 0 2px; background: #c00; color: #fff; font: bold 11px sans-serif`;
      }
    },
    hideLabels: () => document.querySelector("architect-labels")?.remove(),
    getStorage() {
      const keys = Array.from({ length: store().length }, (_, index) => store().key(index) ?? "");
      if (argument.key != null) return { key: argument.key, value: store().getItem(argument.key) };
      return { origin: location.origin, data: Object.fromEntries(keys.map((key) => [key, store().getItem(key)])) };
    },
    setStorage() {
      for (const [key, value] of Object.entries(argument.items)) store().setItem(key, value);
      return { set: true };
    },
    clearStorage() {
      store().clear();
      return { cleared: true };
    },

    text: () => element.innerText ?? element.textContent,
    html: () => element.innerHTML,
    value: () => field().value ?? field().textContent,
    attribute: () => element.getAttribute(argument),
    visible: () => isShown(element),
    enabled: isEnabled,
    checked() {
      if (field().matches("[type=checkbox], [type=radio]")) return field().checked;
      if (element.ariaChecked === null) throw new Error("That element is not a checkbox, a radio button or a switch.");
      return element.ariaChecked === "true";
    },
    box() {
      const { x, y, width, height } = element.getBoundingClientRect();
      return { x, y, width, height };
    },
    styles() {
      const styles = getComputedStyle(element);
      return Object.fromEntries([...styles].map((name) => [name, styles.getPropertyValue(name)]));
    },
    link() {
      const link = /** @type {HTMLAnchorElement | null} */ (element.closest("a[href]"));
      if (!link) throw new Error("That element is not a link, so it has no address to open in a new tab.");
      return link.href;
    },
    focused() {
      field().focus();
      return field().matches(":focus");
    },
    scrolled() {
      element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      return true;
    },
    highlighted() {
      element.style.outline = "3px solid red";
      return operations.scrolled();
    },
    position() {
      const scroller = element === document.documentElement ? (document.scrollingElement ?? element) : element;
      scroller.scrollBy({ left: argument[0], top: argument[1], behavior: "instant" });
      return { x: scroller.scrollLeft, y: scroller.scrollTop };
    },
    selected() {
      const select = field();
      if (!(select instanceof HTMLSelectElement)) throw new Error("That element is not a select. Click it instead.");
      const options = [...select.options];
      const option =
        options.find(({ value }) => value === argument) ?? options.find(({ label }) => tidy(label) === tidy(argument));
      if (!option)
        throw new Error(
          `It has no such option. It has: ${options
            .slice(0, 50)
            .map(({ label }) => label)
            .join(", ")}`,
        );
      if (!isEnabled() || option.disabled) throw new Error("That is disabled.");
      option.selected = true;
      announce("input", "change");
      return option.value;
    },
    /** What keeps a click from reaching it, if anything does. */
    obstacle() {
      if (!element.isConnected) return "It is no longer on the page.";
      if (!isShown(element)) return "It is not visible.";
      if (argument.presses && !isEnabled()) return "It is disabled.";
      const isReached = () => {
        const { x, y, width, height } =
          [...element.getClientRects()].find((box) => box.width * box.height > 0) ?? new DOMRect();
        const hit = /** @type {Document} */ (element.getRootNode()).elementFromPoint(x + width / 2, y + height / 2);
        return element.contains(hit) || hit?.closest("label")?.control === element || hit;
      };
      if (isReached() !== true) operations.scrolled();
      const hit = isReached();
      if (hit === true) return null;
      if (!hit) return "It is outside the window.";
      // Its other attributes could hold part of a password.
      const names = ["id", "class"].filter((name) => hit.hasAttribute(name));
      const attributes = names.map((name) => ` ${name}="${hit.getAttribute(name)?.slice(0, 100)}"`);
      return `It is covered by <${hit.localName}${attributes.join("")}>.`;
    },
    /** Makes it ready for typing. Gives true if it takes no keys, and has been given the value instead. */
    prepare() {
      const input = field();
      const takesText =
        input.isContentEditable ||
        input.matches("textarea, input:not([type=checkbox], [type=radio], [type=file], [type=submit], [type=button])");
      if (!takesText) throw new Error("That element is not a text field.");
      if (!isEnabled() || input.readOnly) throw new Error("That field is disabled or read-only.");
      if (!operations.focused() && !input.isContentEditable)
        throw new Error("That field is not visible, so it cannot be typed in.");
      if (argument.value != null && /^(date|time|month|week|color|range)/.test(input.type ?? "")) {
        input.value = argument.value;
        if (input.value === "" && argument.value !== "")
          throw new Error(`That is not a value for a field of type ${input.type}.`);
        announce("input", "change");
        return true;
      }
      if (input.isContentEditable) getSelection()?.selectAllChildren(input);
      else input.select();
      if (argument.value == null) getSelection()?.modify("move", "forward", "documentboundary");
      return false;
    },
    passwordSite() {
      if (!field().matches("input[type=password]"))
        throw new Error("A secret goes only into an input of type password.");
      return field().ownerDocument.defaultView?.origin;
    },
    /** Not typed, since the focus could be moved to a field that shows it. */
    setPassword() {
      if (operations.passwordSite() !== argument.origin) throw new Error("The page has changed.");
      field().focus();
      field().value = argument.value;
      announce("input", "change");
    },
    usernameField() {
      const fields = [
        ...(element.form ?? document).querySelectorAll("input:is(:not([type]), [type=text], [type=email], [type=tel])"),
      ];
      return fields
        .filter(isShown)
        .findLast((other) => other.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING);
    },
  };
  return operations[operation]();
}
