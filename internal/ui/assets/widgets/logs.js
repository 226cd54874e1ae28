// <muster-logs> follows the end of a task's log.

import { fromNode, request, withKey } from "../agent.js";
import { $, element, sleep } from "../dom.js";

const tailBytes = 256 << 10, maxLines = 5000, maxLineLength = 16 << 10;
const escapes = /\x1b\[[0-?]*[ -/]*[@-~]|\r$/g;

customElements.define("muster-logs", class extends HTMLElement {
  static observedAttributes = ["data-task", "data-type", "data-started"];
  lines = [];
  reading = new AbortController();

  // restart waits a moment, so that changes to several attributes start one stream.
  restart = async () => {
    this.reading.abort();
    const { signal } = (this.reading = new AbortController());
    await sleep(0);
    while (this.isConnected && !document.hidden && !signal.aborted && !(await this.read(signal))) await sleep(2000, signal);
  };

  attributeChangedCallback() {
    this.restart();
  }

  connectedCallback() {
    [this.output, this.search, this.status] = [$("pre", this), $("[type=search]", this), $("[role=status]", this)];
    this.search.oninput = () => this.draw(this.lines, true);
    document.addEventListener("visibilitychange", this.restart);
  }

  disconnectedCallback() {
    document.removeEventListener("visibilitychange", this.restart);
    this.reading.abort();
  }

  // read resolves to whether the log has ended.
  async read(signal) {
    const { alloc, task, type } = this.dataset, path = `fs/logs/${alloc}`, query = { task, type, plain: true };
    const whole = withKey(fromNode(path, query));
    whole.searchParams.set("download", `${task}.${type}.log`);
    $("[download]", this).href = whole;
    try {
      const reply = await request(fromNode(path, { ...query, follow: true, origin: "end", offset: tailBytes }), { signal });
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      this.state = "Following";
      this.draw((this.lines = [""]), true);
      for (let chunk; !(chunk = await reader.read()).done; ) {
        this.add(chunk.value);
        await sleep(50); // more gathers meanwhile, so that a flood does not hold up the page
      }
      this.tell("The log has ended");
      return true;
    } catch (error) {
      if (!signal.aborted) this.tell(`Cannot follow the log (${error.message}). Trying again`);
      return false;
    }
  }

  // The last of the lines is still being written, so it is drawn again.
  add(text) {
    const open = this.lines.pop(), fresh = (open + text).split("\n").slice(-maxLines).map((line) => line.slice(0, maxLineLength));
    this.lines = this.lines.concat(fresh).slice(-maxLines);
    this.draw(fresh, false);
  }

  draw(lines, anew) {
    const { output } = this, atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 30;
    const wanted = this.search.value && new RegExp(`(${this.search.value.replace(/[^\w\s]/g, "\\$&")})`, "i");
    if (anew) output.replaceChildren();
    else this.openRow?.remove();
    const rows = lines.map((line) => {
      const parts = wanted ? line.replace(escapes, "").split(wanted) : [line.replace(escapes, "")];
      return wanted && parts.length === 1 ? null : element("div", {}, ...parts.map((part, i) => (i % 2 ? element("mark", {}, part) : part)));
    });
    this.openRow = rows.at(-1);
    output.append(...rows.filter(Boolean));
    for (let extra = output.childElementCount - maxLines; extra > 0; extra--) output.firstChild.remove();
    if (anew || atEnd) output.scrollTop = output.scrollHeight;
    this.tell(this.state);
  }

  tell(state) {
    const empty = this.lines.length <= 1 && !this.lines[0];
    const detail = this.search.value ? `. Lines that match: ${this.output.childElementCount}` : empty ? ". It is empty" : "";
    this.status.textContent = (this.state = state) + detail;
  }
});
