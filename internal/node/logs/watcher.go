package logs

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// A Watcher wakes those who follow logs. They share one inotify instance, since
// a user may have only 128. The zero value is ready, and costs nothing until used.
type Watcher struct {
	mu        sync.Mutex
	notifier  *fsnotify.Watcher
	followers map[string]map[chan struct{}]string // by folder; each has the prefix of its files
	wg        sync.WaitGroup
}

// Watch signals after each change to the files whose absolute paths start with prefix, until stop is called.
func (w *Watcher) Watch(prefix string) (changed <-chan struct{}, stop func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notifier == nil {
		notifier, err := fsnotify.NewWatcher()
		if err != nil {
			return nil, nil, fmt.Errorf("cannot follow logs: %w", err)
		}
		w.notifier, w.followers = notifier, map[string]map[chan struct{}]string{}
		w.wg.Go(w.dispatch)
	}
	folder, follower := filepath.Dir(prefix), make(chan struct{}, 1)
	if w.followers[folder] == nil {
		if err := w.notifier.Add(folder); err != nil {
			return nil, nil, fmt.Errorf("cannot follow logs: %w", err)
		}
		w.followers[folder] = map[chan struct{}]string{}
	}
	w.followers[folder][follower] = prefix
	return follower, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.followers[folder], follower); len(w.followers[folder]) == 0 {
			delete(w.followers, folder)
			_ = w.notifier.Remove(folder) // it may be gone
		}
	}, nil
}

func (w *Watcher) dispatch() {
	for {
		select {
		case event, open := <-w.notifier.Events:
			if !open {
				return
			}
			w.mu.Lock()
			for follower, prefix := range w.followers[filepath.Dir(event.Name)] {
				if strings.HasPrefix(event.Name, prefix) {
					wake(follower)
				}
			}
			w.mu.Unlock()
		case <-w.notifier.Errors: // events were dropped, so anything may have changed
			w.mu.Lock()
			for _, followers := range w.followers {
				for follower := range followers {
					wake(follower)
				}
			}
			w.mu.Unlock()
		}
	}
}

func wake(follower chan struct{}) {
	select {
	case follower <- struct{}{}:
	default:
	}
}

// Close ends the watching.
func (w *Watcher) Close() {
	w.mu.Lock()
	notifier := w.notifier
	w.mu.Unlock()
	if notifier != nil {
		_ = notifier.Close()
	}
	w.wg.Wait()
}
