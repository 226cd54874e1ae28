// <muster-download> gives its link the address of an allocation's file.

import { fromNode, withKey } from "../agent.js";
import { $ } from "../dom.js";

customElements.define("muster-download", class extends HTMLElement {
  connectedCallback() {
    const { alloc, path } = this.dataset, url = withKey(fromNode(`fs/cat/${alloc}`, { path }));
    url.searchParams.set("download", path.split("/").at(-1));
    $("a", this).href = url;
  }
});
