// <muster-editor> numbers the lines of a text area, and opens files into it.

import { $ } from "../dom.js";

// decode heeds the marks that Windows programs put before UTF-16.
function decode(bytes) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes);
}

customElements.define("muster-editor", class extends HTMLElement {
  connectedCallback() {
    const text = $("textarea", this), gutter = $("pre", this), picker = $("[type=file]", this);
    const number = () => {
      gutter.textContent = text.value.split("\n").map((_, i) => i + 1).join("\n");
      gutter.scrollTop = text.scrollTop;
    };
    number();
    text.oninput = number;
    text.onscroll = () => (gutter.scrollTop = text.scrollTop);
    text.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) text.form.requestSubmit();
    };
    $("button", this).onclick = () => picker.click();
    picker.onchange = async () => {
      text.value = decode(new Uint8Array(await picker.files[0].arrayBuffer()));
      picker.value = "";
      text.dispatchEvent(new Event("input", { bubbles: true }));
    };
  }
});
