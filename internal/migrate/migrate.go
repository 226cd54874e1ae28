// Package migrate moves a cluster in from Nomad and Consul, through their public APIs.
//
// Each kind of object has one function that lists it, at either end. Copy compares the two
// listings and writes what differs; Check reads only the source's, for its refusals and notes.
package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A Program is one of the two that muster replaces, and so one of its two APIs.
type Program string

// The programs.
const (
	Nomad  Program = "Nomad"
	Consul Program = "Consul"
)

func (p Program) kinds() []kind {
	if p == Consul {
		return consulKinds()
	}
	return nomadKinds()
}

// A kind is a type of object. Each comes after the kinds that it refers to.
type kind struct {
	name string
	part string // what -only calls it
	list lister
	// pages stands for list where a kind is taken a piece at a time. Its readers are both ends, or the source alone.
	pages func(context.Context, ...*reader) ([]lister, error)
	// stays says that muster has nowhere to put such objects, so that only the source is read.
	stays bool
}

type lister func(context.Context, *reader) ([]*object, error)

func (k kind) split(ctx context.Context, ends ...*reader) ([]lister, error) {
	if k.pages == nil {
		return []lister{k.list}, nil
	}
	return k.pages(ctx, ends...)
}

// aclPart is copied whole or not at all, since a token that came without a policy that denies would grant too much.
const aclPart = "acl"

// Parts names what a copy can be narrowed to.
func Parts() (parts []string) {
	for _, k := range slices.Concat(nomadKinds(), consulKinds()) {
		if !slices.Contains(parts, k.part) {
			parts = append(parts, k.part)
		}
	}
	return parts
}

// An object is one thing that either end holds.
type object struct {
	id     string // the same at both ends
	name   string // for people
	digest string // of its content, without what each cluster assigns
	index  uint64 // for a compare-and-set
	path   string // of an ACL object, by which it is revoked

	// alias is a second thing that no two may share, such as a role's name. By it an object
	// finds one that the destination has under another ID, and is that one's equal if rights is.
	alias, rights string

	needs    []reference
	notes    []string // how it differs in muster
	withheld string   // tells of a secret that it has and the API does not show

	refusal error  // why muster cannot take it
	skip    string // why there is no call to copy it

	stock bool   // it is built in, and nobody has changed it
	inUse string // why it must never be written over

	// write creates the object, or replaces old.
	write func(ctx context.Context, to *destination, old *object) error
}

// A reference names an object of an earlier kind.
type reference struct{ kind, name string }

func refer(kind string, names ...string) (references []reference) {
	for _, name := range names {
		references = append(references, reference{kind, name})
	}
	return references
}

// digestOf takes an empty list or map for an absent one, since the APIs give either for the same thing.
func digestOf[T any](content T) string {
	text, err := json.Marshal(content)
	var tree any
	if err == nil {
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		err = decoder.Decode(&tree)
	}
	if err == nil {
		text, err = json.Marshal(prune(tree))
	}
	if err != nil {
		panic(fmt.Sprintf("migrate: a %T that came as JSON cannot be JSON again: %v", content, err))
	}
	return hash(text)
}

func hash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

func prune(tree any) any {
	switch tree := tree.(type) {
	case []any:
		for i := range tree {
			tree[i] = prune(tree[i])
		}
		if len(tree) == 0 {
			return nil
		}
	case map[string]any:
		for name := range tree {
			tree[name] = prune(tree[name])
		}
		if maps.DeleteFunc(tree, func(_ string, value any) bool { return value == nil }); len(tree) == 0 {
			return nil
		}
	}
	return tree
}

// workers is how many requests an end has at once: well within the 100 connections that Nomad allows an address.
const workers = 16

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

// A stub is a row of any list, as far as it tells which object that is.
type stub struct{ ID, AccessorID, Name, Namespace, Path string }

// inFull reads the object of each row. One that has gone meanwhile is left out, and one that cannot be read is refused.
func inFull[Row any](ctx context.Context, rows []Row, id func(Row) string, read func(context.Context, Row, *object) error) ([]*object, error) {
	objects := make([]*object, len(rows))
	err := inParallel(ctx, rows, func(ctx context.Context, i int, row Row) error {
		o := &object{id: id(row), name: id(row)}
		switch err := read(ctx, row, o); {
		case errors.Is(err, errLapsed) || hasStatus(err, http.StatusNotFound):
			return nil
		case errors.Is(err, errNoAnswer):
			return err
		case err != nil:
			o.refusal = err
		}
		objects[i] = o
		return nil
	})
	return slices.DeleteFunc(objects, func(o *object) bool { return o == nil }), err
}

// errLapsed leaves an object out of a listing, as one that no longer counts.
var errLapsed = errors.New("it has lapsed")

// staying is a kind that muster does not have. All that a copy can do is to name each one.
func staying(name, part, path, fix string) kind {
	return kind{name: name, part: part, stays: true, list: func(ctx context.Context, from *reader) (objects []*object, _ error) {
		rows, err := listAll[stub](ctx, from, path)
		switch {
		case hasStatus(err, http.StatusBadRequest) && from.muster, says(err, "must be enabled"):
			return nil, nil
		case err != nil && !errors.Is(err, errNoAnswer): // no reason to give up on the kinds that can be copied
			return []*object{{name: "any", refusal: fmt.Errorf("they could not be listed: %w", err)}}, nil
		}
		for _, row := range rows {
			name := strings.TrimPrefix(row.Namespace+"/"+row.Name, "/")
			if row.Name == "" {
				name += row.ID
			}
			if name != "default" || part != tenancyPart { // which every edition has
				objects = append(objects, &object{id: name, name: name, refusal: errors.New(fix)})
			}
		}
		return objects, err
	}}
}

// tenancyPart holds namespaces and their like.
const tenancyPart = "namespaces"
