// <muster-items> adds and removes the rows of a variable.

import { $ } from "../dom.js";

customElements.define("muster-items", class extends HTMLElement {
  connectedCallback() {
    this.onclick = ({ target }) => {
      const button = target.closest("button"), blank = $("template", this);
      if (!button) return;
      if (button.matches(".add")) {
        blank.before(blank.content.cloneNode(true));
        $("[name=name]", blank.previousElementSibling).focus();
      } else {
        button.closest(".item").remove();
      }
      this.dispatchEvent(new Event("input", { bubbles: true }));
    };
  }
});
