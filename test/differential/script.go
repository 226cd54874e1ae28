// Package differential sends one script of HTTP requests to a real program and to muster,
// and fails on each difference between their replies that a file does not account for.
//
// A script is a txtar archive. Each line of its comment is one of these:
//
//	METHOD PATH [BODY]  a request; a body of @NAME is that file of the archive
//	header NAME [VALUE] set or drop a header of all later requests
//
// and under a request, any of these:
//
//	until FIELD VALUE   repeat the request until the reply has that value, or with * any
//	pick FIELD VALUE    the reply is a stream of JSON: take the first value that fits
//	sort FIELD KEY...   order a list by these fields of its items, as it comes in no set order
//	let NAME FIELD      keep a value of each side's reply as ${NAME}
//	quiet               compare nothing
//
// A field is a path such as TaskGroups.0.Name or Name=web.ID, where Name=web is the first
// such item of a list, and * an object's first value. A dot is the whole body, and `status` and `header.NAME` are what they say.
// A reply in Prometheus's format is an object of metrics, each an object of its labels.
package differential

import (
	"fmt"
	"maps"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// A step is a request, and what to do with its replies.
type step struct {
	line               int
	method, path, body string
	headers            map[string]string
	until, pick, lets  []pair
	sorts              []pair
	quiet              bool
}

// A pair is the first word after a directive, and the rest of its line.
type pair struct{ first, rest string }

func (s *step) String() string { return s.method + " " + s.path }

func parseScript(file string) (steps []*step, _ error) {
	archive, err := txtar.ParseFile(file)
	if err != nil {
		return nil, err
	}
	bodies, headers := map[string]string{}, map[string]string{}
	for _, body := range archive.Files {
		bodies["@"+body.Name] = string(body.Data)
	}
	last := new(step)
	for i, line := range strings.Split(string(archive.Comment), "\n") {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		var args pair
		args.first, args.rest, _ = strings.Cut(rest, " ")
		switch verb {
		case "", "#":
		case "GET", "PUT", "POST", "DELETE", "HEAD", "OPTIONS", "PATCH":
			last = &step{line: i + 1, method: verb, path: args.first, body: args.rest, headers: headers}
			if strings.HasPrefix(args.rest, "@") {
				if last.body = bodies[args.rest]; last.body == "" {
					return nil, fmt.Errorf("%s:%d: the archive has no file %s", file, i+1, args.rest)
				}
			}
			steps = append(steps, last)
		case "header":
			headers = maps.Clone(headers)
			if headers[args.first] = args.rest; args.rest == "" {
				delete(headers, args.first)
			}
		case "until":
			last.until = append(last.until, args)
		case "pick":
			last.pick = append(last.pick, args)
		case "sort":
			last.sorts = append(last.sorts, args)
		case "let":
			last.lets = append(last.lets, args)
		case "quiet":
			last.quiet = true
		default:
			return nil, fmt.Errorf("%s:%d: unknown directive %q", file, i+1, verb)
		}
	}
	return steps, nil
}
