// Package consulwatch runs a handler whenever something in the Consul face changes,
// for the watch command and for an agent's watches.
package consulwatch

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/consul/api/watch"
	"github.com/hashicorp/go-hclog"
)

// killDelay is how long a handler has to end once its watch has.
const killDelay = 2 * time.Second

// A Watch is a query and what is done with its results.
type Watch struct {
	// Type, Datacenter and Token are as given. The last two are for whoever makes the client.
	Type, Datacenter, Token string

	plan    *watch.Plan
	command []string
	hook    *watch.HttpHandlerConfig
}

// Parse reads a watch as Consul's configuration gives it, and consumes the map.
func Parse(params map[string]any) (*Watch, error) {
	plan, err := watch.ParseExempt(params, []string{"args", "handler"})
	if err != nil {
		return nil, err
	}
	w := &Watch{Type: plan.Type, Datacenter: plan.Datacenter, Token: plan.Token, plan: plan}
	w.hook, _ = plan.Exempt["http_handler_config"].(*watch.HttpHandlerConfig)
	args, hasArgs := plan.Exempt["args"]
	script, hasScript := plan.Exempt["handler"]
	switch {
	case plan.HandlerType != "" && plan.HandlerType != "script" && plan.HandlerType != "http":
		return nil, fmt.Errorf(`handler_type must be "script" or "http", not %q`, plan.HandlerType)
	case hasArgs && hasScript || w.hook != nil && (hasArgs || hasScript):
		return nil, errors.New("a watch takes only one of args, handler and http_handler_config")
	case hasScript:
		w.command = Shell(fmt.Sprint(script))
	case hasArgs:
		if err := mapstructure.Decode(args, &w.command); err != nil || len(w.command) == 0 {
			return nil, errors.New("args must be a list of strings that starts with a program")
		}
	}
	return w, nil
}

// Shell returns the command that has the user's shell run a script.
func Shell(script string) []string {
	if shell := os.Getenv("SHELL"); shell != "" {
		return []string{shell, "-c", script}
	}
	return []string{"/bin/sh", "-c", script}
}

// HasHandler reports whether the watch does anything with a result.
func (w *Watch) HasHandler() bool { return w.command != nil || w.hook != nil }

// Follow passes on the first result and each that differs from the last, until the context
// ends or handle fails. It outlasts the agent's errors, which go to the log.
func (w *Watch) Follow(ctx context.Context, client *api.Client, log io.Writer, handle func(index uint64, result any) error) (failure error) {
	defer context.AfterFunc(ctx, w.plan.Stop)()
	w.plan.HybridHandler = func(position watch.BlockingParamVal, result any) {
		index, _ := position.(watch.WaitIndexVal) // an agent's own service has a hash instead
		if failure = handle(uint64(index), result); failure != nil {
			w.plan.Stop()
		}
	}
	err := w.plan.RunWithClientAndHclog(client, hclog.New(&hclog.LoggerOptions{Output: log, DisableTime: true}))
	return errors.Join(err, failure)
}

// Once returns the present result.
func (w *Watch) Once(ctx context.Context, client *api.Client) (result any, err error) {
	query := w.plan.Watcher
	w.plan.Watcher = func(plan *watch.Plan) (position watch.BlockingParamVal, _ any, _ error) {
		defer plan.Stop()
		position, result, err = query(plan)
		return position, result, err
	}
	stopped := w.Follow(ctx, client, io.Discard, func(uint64, any) error { return nil })
	return result, errors.Join(err, stopped)
}

// Handle gives a result to the handler as JSON, and waits for it to finish.
func (w *Watch) Handle(ctx context.Context, index uint64, result any, stdout, stderr io.Writer) error {
	var input bytes.Buffer
	if err := json.NewEncoder(&input).Encode(result); err != nil {
		return err
	}
	if w.hook != nil {
		return w.call(ctx, strconv.FormatUint(index, 10), &input)
	}
	cmd := exec.CommandContext(ctx, w.command[0], w.command[1:]...)
	cmd.Env = append(os.Environ(), "CONSUL_INDEX="+strconv.FormatUint(index, 10))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &input, stdout, stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, killDelay
	return cmd.Run()
}

func (w *Watch) call(ctx context.Context, index string, body io.Reader) error {
	request, err := http.NewRequestWithContext(ctx, w.hook.Method, w.hook.Path, body)
	if err != nil {
		return err
	}
	for name, values := range w.hook.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Consul-Index", index)
	client := http.Client{Timeout: w.hook.Timeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: w.hook.TLSSkipVerify},
	}}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", request.URL.Redacted(), reply.Status)
	}
	return nil
}
