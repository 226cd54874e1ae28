package ui

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/kv"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func kvPages() []page {
	return []page{
		{Path: "/ui/kv", Allow: anybody, Show: showKey},
		{Path: "/ui/kv/{key...}", Allow: anybody, Show: showKey},
	}
}

// keyURL leads to a key, or to a folder, which is "" or ends with a slash.
func keyURL(key string) string { return "/ui/kv/" + pathOf(key) }

// valueURL leads to a key even if it ends like a folder.
func valueURL(key string) string {
	if folderOf(key) == key {
		return keyURL(key) + "?view=value"
	}
	return keyURL(key)
}

func folderOf(key string) string { return key[:strings.LastIndex(key, "/")+1] }

func keysCall(folder string) call { return consul("GET /v1/kv/%s?keys", folder) }

func (v *visit) readsKey(key string) bool { return v.Consul.May(consulacl.Read, consulacl.Key, key) }

// showKey leaves the gates to each view, since a key's is not its folder's.
func showKey(v *visit) (view, error) {
	key := v.nameIn("key")
	v.Head = keyHead(key)
	switch asked := v.Query.Get("view"); {
	case asked == "new":
		return show("key-editor", newKey)(v)
	case asked == "edit":
		return show("key-editor", editKey)(v)
	case asked == "value" || folderOf(key) != key:
		return show("key", readKey)(v)
	}
	return show("folder", readFolder)(v)
}

func keyHead(key string) head {
	h, end := head{Title: "Key/value"}, 0
	for segment := range strings.SplitAfterSeq(key, "/") {
		if segment != "" {
			h.Crumbs = append(h.Crumbs, link{Label: strings.TrimSuffix(h.Title, "/"), URL: keyURL(key[:end])})
			h.Title, end = segment, end+len(segment)
		}
	}
	return h
}

// A keyRow is a pair, or else a folder with so many Keys.
type keyRow struct {
	link
	Pair *model.KVPair
	Keys int
}

func (r keyRow) Size() string { return humanize.IBytes(uint64(len(r.Pair.Value))) }

// readFolder looks through the folders below too, if there is a filter.
func readFolder(v *visit) (listing[keyRow], error) {
	folder := v.nameIn("key")
	if err := v.Check(keysCall(folder)); err != nil {
		return listing[keyRow]{}, err
	} else if !v.Consul.MayAny(consulacl.Read, consulacl.Key) {
		return listing[keyRow]{}, model.ErrForbidden
	}
	f := v.filters("Filter keys, here and below")
	var folders, pairs []keyRow
	readable := slices.DeleteFunc(kv.List(v.State, folder), func(pair *model.KVPair) bool { return !v.readsKey(pair.Key) })
	for _, pair := range readable {
		name := pair.Key[len(folder):]
		switch below := name[:strings.Index(name, "/")+1]; {
		case !f.match(name), name == "" && len(pair.Value) == 0: // the latter only marks the folder
		case below == "" || f.Narrowed():
			pairs = append(pairs, keyRow{link: link{Label: name}, Pair: pair})
		case len(folders) > 0 && folders[len(folders)-1].Label == below:
			folders[len(folders)-1].Keys++
		default:
			folders = append(folders, keyRow{link: link{Label: below}, Keys: 1})
		}
	}
	v.offerFolderActions(folder, len(readable))
	return list(v, f, append(folders, pairs...), func(row keyRow) keyRow {
		if row.URL = keyURL(folder + row.Label); row.Pair != nil {
			row.URL = valueURL(row.Pair.Key)
		}
		return row
	}, empty{Icon: "database", Title: "No keys here", Text: "A slash in a key's name makes a folder.", Command: "consul kv put KEY VALUE"}), nil
}

// writesIn errs on the side of yes at the root, where a token for one prefix has to begin.
func (v *visit) writesIn(folder string) bool {
	return v.May(consul("PUT /v1/kv/%s", folder)) || folder == "" && v.Consul.MayAny(consulacl.Write, consulacl.Key)
}

func (v *visit) offerFolderActions(folder string, keys int) {
	if v.writesIn(folder) {
		v.offer(button{Label: "New key", Icon: "plus", Primary: true, Link: keyURL(folder) + "?view=new", Call: keysCall(folder)})
	}
	if folder != "" && keys > 0 {
		v.offer(button{
			Label: "Delete the folder", Icon: "trash", Danger: true, Call: consul("DELETE /v1/kv/%s?recurse", folder),
			Confirm: fmt.Sprintf("This deletes %s under %s for good.", count(keys, "key"), folder),
			Done:    "Deleted " + folder, Then: keyURL(folderOf(strings.TrimSuffix(folder, "/"))),
		})
	}
}

func findKeys(v *visit, f *filters) iter.Seq[hit] {
	return hitsAmong(v.May(keysCall("")), store.KV.All(v.State), func(pair *model.KVPair) (hit, bool) {
		if !f.match(pair.Key) || !v.readsKey(pair.Key) {
			return hit{}, false
		}
		return hit{"database", pair.Key, "key", keyURL(pair.Key)}, true
	})
}
