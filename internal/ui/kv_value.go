package ui

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/internal/kv"
	"github.com/muster/muster/internal/model"
)

func kvForms() []form { return []form{{"key", saveKey}} }

// A keyValue shows a pair.
type keyValue struct{ *model.KVPair }

// The most bytes that a page shows. The download and the editor have all.
const textShown, binaryShown = 64 << 10, 1 << 10

func (k keyValue) Size() string { return humanize.IBytes(uint64(len(k.Value))) }
func (k keyValue) Name() string { return cmp.Or(k.Key[len(folderOf(k.Key)):], "value") }

func (k keyValue) Binary() bool {
	return !utf8.Valid(k.Value) || strings.Contains(string(k.Value), "\x00")
}

// Start is as much of the value as is shown, and Cut reports whether there is more.
func (k keyValue) Start() string {
	if k.Binary() {
		return hex.Dump(k.Value[:min(len(k.Value), binaryShown)])
	}
	return strings.ToValidUTF8(string(k.Value[:min(len(k.Value), textShown)]), "")
}

func (k keyValue) Cut() bool {
	return len(k.Value) > textShown || len(k.Value) > binaryShown && k.Binary()
}

// Download is an address that holds the value itself.
func (k keyValue) Download() template.URL {
	return template.URL("data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString(k.Value))
}

func (v *visit) pair() (*model.KVPair, error) {
	key := v.nameIn("key")
	if err := v.Check(consul("GET /v1/kv/%s", key)); err != nil {
		return nil, err
	}
	if pair := kv.Get(v.State, key); pair != nil {
		return pair, nil
	}
	return nil, model.NotFoundf("There is no key %s.", key)
}

func readKey(v *visit) (keyValue, error) {
	pair, err := v.pair()
	if err != nil {
		return keyValue{}, err
	}
	if !pair.Session.IsZero() {
		v.Head.Mark = mark{warn, "locked"}
	}
	v.offer(button{Label: "Edit", Icon: "pencil", Link: keyURL(pair.Key) + "?view=edit", Call: consul("PUT /v1/kv/%s", pair.Key)})
	v.offer(button{
		Label: "Delete", Icon: "trash", Danger: true, Call: consul("DELETE /v1/kv/%s", pair.Key),
		Confirm: fmt.Sprintf("This deletes %s for good.", pair.Key), Done: "Deleted " + pair.Key, Then: keyURL(folderOf(pair.Key)),
	})
	return keyValue{pair}, nil
}

// A keyEditor's pair has no index if it is new, and its key is then that of its folder.
type keyEditor struct {
	*model.KVPair
	Spelled spelled
	Back    string
}

// Escaped is the key in a form that a field cannot change.
func (e keyEditor) Escaped() string { return escape(e.Key) }

func newKey(v *visit) (keyEditor, error) {
	folder := folderOf(v.nameIn("key"))
	if v.Head = keyHead(folder + "New key"); !v.writesIn(folder) {
		return keyEditor{}, model.ErrForbidden
	}
	return keyEditor{&model.KVPair{Key: folder}, spellValue(""), keyURL(folder)}, nil
}

func editKey(v *visit) (keyEditor, error) {
	pair, err := v.pair()
	if err = cmp.Or(v.Check(consul("PUT /v1/kv/%s", v.nameIn("key"))), err); err != nil {
		return keyEditor{}, err
	}
	return keyEditor{pair, spellValue(string(pair.Value)), valueURL(pair.Key)}, nil
}

func saveKey(s *submission) (outcome, error) {
	key, errKey := url.PathUnescape(s.Get("key"))
	value, errValue := spelled{s.Get("value"), s.Get("spelling")}.value()
	if key += s.Get("name"); strings.HasPrefix(s.Get("name"), "/") {
		errKey = model.Invalidf("A key's name does not start with a slash.")
	}
	if err := cmp.Or(errKey, errValue); err != nil {
		return outcome{}, err
	}
	var done bool
	if err := s.Ask(consul("PUT /v1/kv/%s?cas=%s&flags=%s", key, s.expected(), cmp.Or(s.Get("flags"), "0")), value, &done); err != nil || done {
		return outcome{Toast: "Saved " + key, Go: keyURL(key)}, err
	}
	var theirs []*model.KVPair
	switch err := s.Ask(consul("GET /v1/kv/%s", key), nil, &theirs); {
	case errors.Is(err, model.ErrNotFound):
		return s.conflict("key", 0, view{}), nil
	case err != nil:
		return outcome{}, fmt.Errorf("somebody else has written the key, which cannot be read just now: %w", err)
	}
	return s.conflict("key", theirs[0].ModifyIndex, view{"key-value", keyValue{theirs[0]}}), nil
}
