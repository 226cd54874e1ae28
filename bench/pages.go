//go:build linux

package main

import (
	"log"
	"os/exec"
	"strings"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
)

// pages have the same address in both UIs. Each is usable once it shows text that only its data can supply.
var pages = []struct{ path, shows string }{
	{"/v1/status/leader", `127`}, // no UI at all: what the browser takes for any page
	{"/ui/jobs", `job-\d`},
	{"/ui/jobs/JOB@default", `\b[0-9a-f]{8}\b`},
	{"/ui/jobs/JOB@default/allocations", `\b[0-9a-f]{8}\b`},
	{"/ui/jobs/JOB@default/versions", `(?:Version|v) ?#?0`},
	{"/ui/allocations/ALLOC", `job-1`},
	{"/ui/clients", `node-\d|server0`},
	{"/ui/clients/NODE", `job-\d`},
	{"/ui/servers", `server0`},
	{"/ui/evaluations", `job-\d`},
	{"/ui/topology", `dc1`},
}

// pagePatience is what a page that never becomes usable is counted as.
const pagePatience = 30 * time.Second

// timePages opens each in a new tab of a browser that has the UI's files in its cache.
func (s *system) timePages(a api, names *strings.Replacer) (figures []figure) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		log.Print("there is no chromium on the PATH, so no page is timed")
		return nil
	}
	chromium := launcher.New().Bin(program).Leakless(false).NoSandbox(true).UserDataDir(s.dir + "/chromium").Set("disable-gpu")
	browser := rod.New().ControlURL(must(chromium.Launch()))
	ok(browser.Connect())
	defer chromium.Kill()
	open := func(path, shows string) float64 {
		tab := must(browser.Page(proto.TargetCreateTarget{}))
		defer tab.Close()
		return 1000 * seconds(func() {
			ok(tab.Navigate(string(a) + names.Replace(path)))
			for deadline := time.Now().Add(pagePatience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
				seen, err := tab.Timeout(time.Until(deadline)).Eval(`(pattern) => new RegExp(pattern).test(document.body?.innerText ?? "")`, shows)
				if err == nil && seen.Value.Bool() {
					return
				}
			}
		})
	}
	open("/ui/servers", "server0")
	for _, page := range pages {
		times := []float64{open(page.path, page.shows)}
		if times[0] < 5000 {
			times = append(times, open(page.path, page.shows), open(page.path, page.shows))
		}
		figures = append(figures, figure{"page " + page.path, median(times), "ms"})
	}
	return figures
}
