package nomadapi

import (
	"context"
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/route"
)

func (a *API) fileRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/client/fs/logs/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadLogs | acl.ReadFS), Do: route.Do(a.logs)},
		{Get: "/v1/client/fs/stream/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.streamFile)},
		{Get: "/v1/client/fs/ls/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.listFiles)},
		{Get: "/v1/client/fs/stat/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.statFile)},
		{Get: "/v1/client/fs/cat/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.readFile)},
		{Get: "/v1/client/fs/readat/{alloc}", At: route.AllocNode, Allow: a.onAlloc(acl.ReadFS), Do: route.Do(a.readFile)},
	}
}

func (a *API) logs(r *route.Request) (route.Stream, error) {
	alloc, errAlloc := r.ID("alloc")
	span, errSpan := spanOf(r, false)
	plain, errPlain := r.Bool("plain", false)
	query := node.LogQuery{Alloc: alloc, Task: r.Query.Get("task"), Stream: r.Query.Get("type"), Follow: span.Follow, FromEnd: span.FromEnd, Offset: span.Offset}
	switch {
	case query.Task == "":
		return route.Stream{}, model.Invalidf("must provide task name")
	case query.Stream != "stdout" && query.Stream != "stderr":
		return route.Stream{}, model.Invalidf("must provide log type (stdout/stderr)")
	}
	return frames(r, plain, func(ctx context.Context, send func(api.StreamFrame) error) error {
		return a.Node.Logs(ctx, query, func(file string, offset int64, data []byte) error {
			return send(api.StreamFrame{File: file, Offset: offset + int64(len(data)), Data: data})
		})
	}), errors.Join(errAlloc, errSpan, errPlain)
}

func (a *API) streamFile(r *route.Request) (route.Stream, error) {
	alloc, errAlloc := r.ID("alloc")
	span, errSpan := spanOf(r, true)
	if r.Query.Get("path") == "" {
		return route.Stream{}, model.Invalidf("must provide a file name")
	}
	return frames(r, false, func(ctx context.Context, send func(api.StreamFrame) error) error {
		return a.Node.Stream(ctx, alloc, r.Query.Get("path"), span, send)
	}), errors.Join(errAlloc, errSpan)
}

func spanOf(r *route.Request, follows bool) (node.Span, error) {
	offset, errOffset := r.Uint("offset")
	follow, errFollow := r.Bool("follow", follows)
	origin := r.Query.Get("origin")
	if origin != "" && origin != "start" && origin != "end" {
		return node.Span{}, model.Invalidf("origin must be start or end")
	}
	return node.Span{Follow: follow, FromEnd: origin == "end", Offset: int64(offset)}, errors.Join(errOffset, errFollow)
}
