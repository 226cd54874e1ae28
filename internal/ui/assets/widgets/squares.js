// <muster-squares> draws a square for each of thousands of nodes.

import { element } from "../dom.js";

customElements.define("muster-squares", class extends HTMLElement {
  static observedAttributes = ["data-nodes"];

  // A square's link and words are made only when it is pointed at.
  constructor() {
    super();
    this.addEventListener("pointerover", this.describe);
  }

  describe({ target }) {
    const i = [...this.children].indexOf(target), { ID, Name, State, Allocs, CPU, Memory } = this.nodes;
    if (i < 0) return;
    target.href = `/ui/clients/${ID[i]}`;
    target.tabIndex = -1;
    target.title = `${Name[i]}: ${State[i]}\nallocations: ${Allocs[i]}\nCPU ${CPU[i]}%, memory ${Memory[i]}%`;
  }

  attributeChangedCallback() {
    const { State, CPU, Memory } = (this.nodes = JSON.parse(this.dataset.nodes));
    while (this.childElementCount > State.length) this.lastChild.remove();
    const squares = [...this.children];
    State.forEach((state, i) => {
      const className = state === "ready" ? `load-${Math.min(4, Math.ceil(Math.max(CPU[i], Memory[i]) / 25))}` : state;
      if (!squares[i]) this.append(element("a", { className }));
      else if (squares[i].className !== className) squares[i].className = className;
    });
    this.style.setProperty("--square", State.length > 500 ? "9px" : "14px");
  }
});
