package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
)

// hostile is a name that would run a script, or break out of an attribute, if a page took it for markup.
const hostile = `"><img src=x onerror=alert(1)>&'`

// A tab is Chromium's, on an agent's UI. Any error in its console fails the test.
type tab struct {
	*rod.Page
	t    *testing.T
	base string

	mu     sync.Mutex
	errors []string
}

// openBrowser starts a Chromium of the test's own, which can reach only this machine.
func openBrowser(t *testing.T, base string) *tab {
	t.Helper()
	program := installed(t, "chromium")
	// The launcher's own choice is under a folder that all users share, and Chromium opens the user's profile if it cannot write there.
	profile, err := os.MkdirTemp("", "chromium")
	must(t, err)
	chromium := launcher.New().Bin(program).UserDataDir(profile).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("ignore-certificate-errors").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*.*.*, EXCLUDE localhost")
	control, err := chromium.Launch()
	must(t, err)
	browser := rod.New().ControlURL(control).NoDefaultDevice()
	t.Cleanup(func() {
		if browser.Close() != nil {
			chromium.Kill()
		}
		chromium.Cleanup()
	})
	must(t, browser.Connect())
	page, err := browser.Page(proto.TargetCreateTarget{})
	must(t, err)
	b := &tab{Page: page, t: t, base: base}
	b.resize(1360, 860)
	go page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { b.note(e.ExceptionDetails.Exception.Description) },
		func(e *proto.PageJavascriptDialogOpening) { b.note("a script opened an alert: " + e.Message) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Level == proto.LogLogEntryLevelError {
				b.note(e.Entry.Text + " " + e.Entry.URL)
			}
		},
		func(e *proto.RuntimeConsoleAPICalled) {
			if e.Type == proto.RuntimeConsoleAPICalledTypeError {
				b.note(e.Args[0].Description + e.Args[0].Value.Str())
			}
		},
	)()
	t.Cleanup(func() { assert.Empty(t, b.takeErrors(), "errors in the browser's console") })
	return b
}

func (b *tab) note(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.errors = append(b.errors, text)
}

// takeErrors returns those of the console so far, which then no longer fail the test.
func (b *tab) takeErrors() (errors []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	errors, b.errors = b.errors, nil
	return errors
}

func (b *tab) resize(width, height int) {
	must(b.t, b.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

// visit loads an address as if it were typed, and waits for its page.
func (b *tab) visit(path string) {
	b.t.Helper()
	must(b.t, b.Navigate(b.base+path))
	b.see("h1", "")
}

// until waits for a function in the page to return "", and fails with what it last returned.
func (b *tab) until(function string, args ...any) {
	b.t.Helper()
	eventually(b.t, func() error {
		result, err := b.Timeout(patience).Eval(function, args...)
		if err == nil && result.Value.Str() != "" {
			b.mu.Lock()
			defer b.mu.Unlock()
			return fmt.Errorf("%s\nconsole: %q", result.Value.Str(), b.errors)
		}
		return err
	})
}

// finding is the start of a function that has the visible elements which match and hold the text.
const finding = `(selector, text, value) => {
  const found = [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility() && e.textContent.includes(text));
  const page = () => ", on this page:\n" + document.body.innerText.replace(/\s*\n\s*/g, " | "), missing = () => "no " + selector + " has " + text + page();`

// see waits for a visible element that matches and holds the text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.until(finding+`return found.length ? "" : missing() }`, selector, text)
}

// miss waits until there is none.
func (b *tab) miss(selector, text string) {
	b.t.Helper()
	b.until(finding+`return found.length ? "still a " + selector + " has " + text + page() : "" }`, selector, text)
}

// click finds and clicks in one step, so that no live update comes between.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.until(finding+`found[0]?.click(); return found.length ? "" : missing() }`, selector, text)
}

// press clicks a button, and agree the one that a question offers.
func (b *tab) press(label string) { b.t.Helper(); b.click("main button, main .button", label) }
func (b *tab) agree()             { b.t.Helper(); b.click("#confirm [data-close=yes]", "") }

// fill replaces the value of an input, a text area or a select, unless that refuses a key.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	b.until(finding+`if (!found.length) return missing();
	  found[0].focus();
	  if (!found[0].dispatchEvent(new KeyboardEvent("keydown", {key: "a", bubbles: true, cancelable: true}))) return selector + " refuses a key";
	  found[0].value = value; found[0].dispatchEvent(new Event("input", {bubbles: true})); return "" }`, selector, "", value)
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.fill("[name=token]", token)
	b.click("#by-token button", "Sign in")
	b.see(".toast", "Signed in")
}

// shoot leaves pictures of the page in the folder MUSTER_SCREENSHOTS, if that is set.
func (b *tab) shoot(name string) {
	dir := os.Getenv("MUSTER_SCREENSHOTS")
	if dir == "" {
		return
	}
	must(b.t, os.MkdirAll(dir, 0o755))
	for _, look := range []string{"narrow", "dark", "light"} {
		if b.resize(1360, 860); look == "narrow" {
			b.resize(390, 860)
		}
		must(b.t, failureOf(b.Eval(`async (theme) => {
		  document.documentElement.dataset.theme = theme;
		  document.querySelector("#toasts").replaceChildren();
		  await new Promise((drawn) => setTimeout(drawn, 150));
		}`, strings.Replace(look, "narrow", "light", 1))))
		picture, err := b.Screenshot(false, nil)
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+look+".png"), picture, 0o644))
	}
}
