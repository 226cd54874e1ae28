package consulapi

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/route"
)

const (
	// maxCached bounds the watches that callers can leave behind. Past it a read is merely not cached.
	maxCached = 4096
	// cacheIdle is longer than any blocking query waits.
	cacheIdle = 15 * time.Minute
)

// A cache answers the reads that say `cached`. One blocking query keeps each answer current
// for all who ask the same with the same token, and the last one outlives an outage.
type cache struct {
	alive  context.Context
	client *http.Client
	next   http.Handler

	mu      sync.Mutex
	entries map[cacheKey]*cacheEntry
}

type cacheKey struct{ path, query, token, authorization string }

type cacheEntry struct {
	// These are guarded by the cache's lock.
	answer   *answer
	replaced chan struct{} // closed when the answer is, or the entry dropped
	lostAt   time.Time     // zero while the watch is in touch
	usedAt   time.Time
}

type answer struct {
	status int
	header http.Header
	body   []byte
	index  uint64
}

func cacheable(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.URL.RawQuery, "cached") &&
		(strings.HasPrefix(r.URL.Path, "/v1/catalog/") || strings.HasPrefix(r.URL.Path, "/v1/health/"))
}

func (c *cache) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !cacheable(r) {
		c.next.ServeHTTP(w, r)
		return
	}
	query, errQuery := url.ParseQuery(r.URL.RawQuery)
	after, wait, errWait := route.Blocking(query)
	if errQuery != nil || errWait != nil || !query.Has("cached") || query.Has("consistent") { // the route says what is wrong
		c.next.ServeHTTP(w, r)
		return
	}
	maps.DeleteFunc(query, func(name string, _ []string) bool { return name == "cached" || name == "index" || name == "wait" })
	key := cacheKey{r.URL.EscapedPath(), query.Encode(), r.Header.Get("X-Consul-Token"), r.Header.Get("Authorization")}
	waiting, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	for outcome := "HIT"; ; {
		entry, known := c.find(key)
		if !known {
			first, err := c.ask(r.Context(), key, 0)
			if err != nil {
				route.Refuse(w, http.StatusInternalServerError, err.Error())
				return
			}
			if entry, known = c.keep(key, first); !known {
				w.Header().Set("X-Cache", "MISS")
				c.uncached(w, r, first, after)
				return
			}
			outcome = "MISS"
		}
		if entry.answer.index > after || waiting.Err() != nil {
			entry.send(w, outcome)
			return
		}
		select {
		case <-entry.replaced:
			outcome = "MISS"
		case <-waiting.Done():
		}
	}
}

// uncached sends an answer that could not be kept, unless the caller is waiting for a newer one.
func (c *cache) uncached(w http.ResponseWriter, r *http.Request, first *answer, after uint64) {
	if after > 0 && first.status == http.StatusOK {
		c.next.ServeHTTP(w, r)
	} else {
		first.send(w)
	}
}

// find returns a copy of an entry.
func (c *cache) find(key cacheKey) (cacheEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entries[key]
	if entry == nil {
		return cacheEntry{}, false
	}
	entry.usedAt = time.Now()
	return *entry, true
}

// keep starts to watch an answer, if it can be watched and there is room.
func (c *cache) keep(key cacheKey, first *answer) (cacheEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entries[key]
	if entry == nil {
		if first.status != http.StatusOK || first.index == 0 || len(c.entries) >= maxCached {
			return cacheEntry{}, false
		}
		entry = &cacheEntry{answer: first, replaced: make(chan struct{}), usedAt: time.Now()}
		c.entries[key] = entry
		go c.watch(key, entry, first.index) // it ends with alive
	}
	return *entry, true
}

// watch ends when nobody asks any more, or the servers refuse, as when the token is revoked.
func (c *cache) watch(key cacheKey, entry *cacheEntry, after uint64) {
	for {
		next, err := c.ask(c.alive, key, after)
		reached := err == nil && next.status < http.StatusInternalServerError
		c.mu.Lock()
		over := c.alive.Err() != nil || time.Since(entry.usedAt) > cacheIdle || reached && next.status != http.StatusOK
		switch {
		case over:
			delete(c.entries, key)
			close(entry.replaced)
		case reached:
			close(entry.replaced)
			entry.answer, entry.replaced, entry.lostAt, after = next, make(chan struct{}), time.Time{}, next.index
		case entry.lostAt.IsZero():
			entry.lostAt, after = time.Now(), 0 // so that the servers' return is seen at once
		}
		c.mu.Unlock()
		if over {
			return
		}
		if !reached {
			select {
			case <-time.After(time.Second):
			case <-c.alive.Done():
			}
		}
	}
}

func (c *cache) ask(ctx context.Context, key cacheKey, after uint64) (*answer, error) {
	query := key.query + "&stale"
	if after > 0 {
		query += "&index=" + strconv.FormatUint(after, 10)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+key.path+"?"+query, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Consul-Token", key.token)
	request.Header.Set("Authorization", key.authorization)
	reply, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	a := &answer{status: reply.StatusCode, header: reply.Header}
	a.header.Del("Date")
	a.index, _ = strconv.ParseUint(reply.Header.Get("X-Consul-Index"), 10, 64) // 0 if it cannot be watched
	a.body, err = io.ReadAll(reply.Body)
	return a, err
}

func (e cacheEntry) send(w http.ResponseWriter, outcome string) {
	var age time.Duration
	if !e.lostAt.IsZero() {
		age = time.Since(e.lostAt)
	}
	if w.Header().Set("X-Cache", outcome); outcome == "HIT" || age > 0 {
		w.Header().Set("Age", strconv.Itoa(int(age.Seconds())))
	}
	e.answer.send(w)
}

func (a *answer) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header)
	w.WriteHeader(a.status)
	_, _ = route.Steady(w).Write(a.body) // the client has gone
}
