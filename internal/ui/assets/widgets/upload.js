// <muster-upload> puts a file's exact bytes into its form's value: as text where a text area would keep them, and else as Base64.

import { $ } from "../dom.js";

function spell(bytes) {
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  if (!/[\r\0\ufffd]/.test(text)) return [text, "text"];
  return [btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")), "base64"];
}

customElements.define("muster-upload", class extends HTMLElement {
  connectedCallback() {
    const picker = $("[type=file]", this), { value, spelling } = picker.form.elements;
    $("button", this).onclick = () => picker.click();
    picker.onchange = async () => {
      [value.value, spelling.value] = spell(new Uint8Array(await picker.files[0].arrayBuffer()));
      picker.value = "";
      value.dispatchEvent(new Event("input", { bubbles: true }));
    };
  }
});
