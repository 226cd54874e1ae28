// <muster-terminal> runs a command beside a task. It starts only at a click, so that no link can run one.

import { fromNode, withKey } from "../agent.js";
import { $, element, on, toast } from "../dom.js";
import { confirmed } from "../forms.js";
import { FitAddon } from "../vendor/addon-fit.mjs";
import { Terminal } from "../vendor/xterm.mjs";

await new Promise((onload) => document.head.append(element("link", { rel: "stylesheet", href: new URL("../vendor/xterm.css", import.meta.url), onload })));

// xterm writes style elements and attributes, which the content policy forbids.
// While a terminal is shown, this stands in for the document's method, and turns both into calls on the object model.
function createElement(tag) {
  if (tag === "style") {
    const sheet = new CSSStyleSheet(), stand = element("template");
    document.adoptedStyleSheets.push(sheet);
    return Object.defineProperty(stand, "textContent", { set: (css) => sheet.replaceSync(css) });
  }
  const made = Document.prototype.createElement.call(document, tag), setAttribute = made.setAttribute.bind(made);
  made.setAttribute = (name, value) => (name === "style" ? (made.style.cssText = value) : setAttribute(name, value));
  return made;
}

const toBase64 = (text) => btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
const fromBase64 = (data) => Uint8Array.from(atob(data), (c) => c.charCodeAt(0));

// words splits a command line at spaces that are not within quotes.
const words = (line) => (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));

// A button of one of the task's actions.
on("click", "[data-words]", async ({ dataset, textContent }) => {
  const terminal = $("muster-terminal");
  if (terminal.socket) return toast("The terminal is in use. Disconnect first.", "bad");
  if (await confirmed(`The action ${textContent} runs: ${dataset.line}`, "Run")) terminal.connect(JSON.parse(dataset.words));
});

customElements.define("muster-terminal", class extends HTMLElement {
  static observedAttributes = ["data-task", "data-state"];

  attributeChangedCallback(name, old) {
    if (old === null) return;
    if (name === "data-task") this.socket?.close();
    this.tell("");
  }

  connectedCallback() {
    const fit = new FitAddon(), screen = $(".screen > div", this);
    document.createElement = createElement;
    this.terminal = new Terminal({
      fontFamily: getComputedStyle(this).getPropertyValue("--mono"), fontSize: 13, scrollback: 5000, theme: { background: "#0f1116" },
    });
    this.terminal.loadAddon(fit);
    this.terminal.open(screen);
    this.terminal.onData((text) => this.type(text));
    this.terminal.onResize(() => this.sendSize());
    this.watcher = new ResizeObserver(() => fit.fit());
    this.watcher.observe(screen);
    $("button", this).onclick = () => (this.socket ? this.socket.close() : this.connect());
    $("input", this).onkeydown = (event) => {
      if (event.key === "Enter" && !this.socket) $("button", this).click();
    };
    this.tell("");
  }

  disconnectedCallback() {
    this.watcher.disconnect();
    this.socket?.close();
    this.terminal.dispose();
    document.adoptedStyleSheets = [];
    delete document.createElement;
  }

  tell(news) {
    const { task, state } = this.dataset, runs = state === "running";
    Object.assign($("button", this), { textContent: this.socket ? "Disconnect" : "Connect", disabled: !runs && !this.socket });
    $("[role=status]", this).textContent = news || (runs ? `Runs beside the task ${task}` : `The task ${task} is not running`);
  }

  send(frame) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(frame));
  }

  sendSize() {
    this.send({ tty_size: { width: this.terminal.cols, height: this.terminal.rows } });
  }

  // A long paste goes in parts, since a frame has a limit.
  type(text) {
    for (const part of text.match(/.{1,8192}/gsu) ?? []) this.send({ stdin: { data: toBase64(part) } });
  }

  connect(command = words($("input", this).value)) {
    const { alloc, task } = this.dataset;
    const url = withKey(fromNode(`allocation/${alloc}/exec`, { task, tty: true, command: JSON.stringify(command) }));
    url.protocol = url.protocol.replace("http", "ws");
    let end;
    this.socket = Object.assign(new WebSocket(url), {
      onopen: () => {
        this.sendSize();
        this.tell("Connected");
        this.terminal.focus();
      },
      onmessage: ({ data }) => {
        const frame = JSON.parse(data), output = frame.stdout?.data ?? frame.stderr?.data;
        if (output) this.terminal.write(fromBase64(output));
        if (frame.exited) end = `The command exited with ${frame.result?.exit_code ?? 0}`;
      },
      onclose: ({ reason }) => {
        this.socket = undefined;
        this.tell(end ?? (reason || "Disconnected"));
      },
    });
    this.terminal.reset();
    this.tell("Connecting…");
  }
});
