// <muster-plots> samples an allocation's or a node's use of CPU and memory while the page is in view. Nodes keep no history.

import { fromNode, request } from "../agent.js";
import { $, sleep } from "../dom.js";

const span = 120_000, interval = 1000;

function plot(figure, samples, reserved, unit) {
  const now = Date.now(), top = Math.max(reserved, ...samples.map(([, value]) => value));
  const shown = Math.max(10 * interval, now - samples[0][0]); // it widens as samples gather
  const y = (value) => 100 - (100 * value) / top;
  const points = samples.map(([at, value]) => [100 - (100 * (now - at)) / shown, y(value)]);
  $(".limit", figure).setAttribute("d", `M0 ${y(reserved)}H100`);
  $(".line", figure).setAttribute("d", `M${points[0]}L${points.join(" ")}`);
  $(".area", figure).setAttribute("d", `M${points[0][0]} 100L${points.join(" ")}V100z`);
  $(".since", figure).textContent = `${Math.round(shown / 1000)} s ago`;
  $("output", figure).value = `${Math.round(samples.at(-1)[1]).toLocaleString()} of ${reserved.toLocaleString()} ${unit}`;
}

async function measure({ alloc, node }, signal) {
  const stats = await (await request(node ? fromNode("stats", { node_id: node }) : fromNode(`allocation/${alloc}/stats`), { signal })).json();
  if (node) return { cpu: stats.CPUTicksConsumed, bytes: stats.Memory.Used };
  const { CpuStats, MemoryStats } = stats.ResourceUsage;
  return { cpu: CpuStats.TotalTicks, bytes: MemoryStats.Usage || MemoryStats.RSS };
}

customElements.define("muster-plots", class extends HTMLElement {
  samples = [];

  async connectedCallback() {
    const { signal } = (this.shown = new AbortController());
    while (!signal.aborted) {
      if (!document.hidden) await this.sample(signal);
      await sleep(interval, signal);
    }
  }

  disconnectedCallback() {
    this.shown.abort();
  }

  async sample(signal) {
    try {
      const { cpu, bytes } = await measure(this.dataset, signal), at = Date.now();
      this.samples = [...this.samples.filter((s) => at - s.at < span), { at, cpu, memory: bytes / 2 ** 20 }];
      plot(this.children[0], this.samples.map((s) => [s.at, s.cpu]), Number(this.dataset.cpu), "MHz");
      plot(this.children[1], this.samples.map((s) => [s.at, s.memory]), Number(this.dataset.memory), "MiB");
    } catch (error) {
      for (const output of this.querySelectorAll("output")) output.value = `no figure: ${error.message}`;
      await sleep(5 * interval, signal);
    }
  }
});
