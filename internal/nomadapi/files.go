package nomadapi

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/route"
)

func (a *API) fileRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/client/fs/logs/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadLogs | acl.ReadFS), Do: route.Do(a.logs)},
		{Get: "/v1/client/fs/ls/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.listFiles)},
		{Get: "/v1/client/fs/stat/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.statFile)},
		{Get: "/v1/client/fs/cat/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.readFile)},
		{Get: "/v1/client/fs/readat/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.readFile)},
	}
}

// frameInterval is how often a silent log sends an empty frame, by which clients tell that it is still there.
const frameInterval = time.Second

func (a *API) logs(r *route.Request) (route.Stream, error) {
	query, errQuery := logQuery(r)
	plain, errPlain := r.Bool("plain", false)
	if err := errors.Join(errQuery, errPlain); err != nil {
		return route.Stream{}, err
	}
	contentType := "application/json"
	if plain {
		contentType = "text/plain; charset=utf-8"
	}
	return route.Stream{ContentType: contentType, Write: func(body *route.Body) error {
		var sending sync.Mutex
		send := func(file string, offset int64, data []byte) (err error) {
			sending.Lock()
			defer sending.Unlock()
			if plain {
				_, err = body.Write(data)
			} else {
				err = json.MarshalWrite(body, api.StreamFrame{File: file, Offset: offset, Data: data}, json.OmitZeroStructFields(true))
			}
			return errors.Join(err, body.Flush())
		}
		ctx, stop := context.WithCancel(r.Context())
		var beating sync.WaitGroup
		defer beating.Wait()
		defer stop()
		beating.Go(func() {
			for ticks := time.Tick(frameInterval); ; {
				select {
				case <-ctx.Done():
					return
				case <-ticks:
					_ = send("", 0, nil) // a broken connection ends the context
				}
			}
		})
		return a.Node.Logs(ctx, query, send)
	}}, nil
}

func logQuery(r *route.Request) (node.LogQuery, error) {
	alloc, errAlloc := r.ID("alloc")
	offset, errOffset := r.Uint("offset")
	follow, errFollow := r.Bool("follow", false)
	origin := r.Query.Get("origin")
	query := node.LogQuery{Alloc: alloc, Task: r.Query.Get("task"), Stream: r.Query.Get("type"), Follow: follow, FromEnd: origin == "end", Offset: int64(offset)}
	switch {
	case query.Task == "":
		return query, model.Invalidf("must provide task name")
	case query.Stream != "stdout" && query.Stream != "stderr":
		return query, model.Invalidf("must provide log type (stdout/stderr)")
	case origin != "" && origin != "start" && origin != "end":
		return query, model.Invalidf("origin must be start or end")
	}
	return query, errors.Join(errAlloc, errOffset, errFollow)
}
