// Package backup has the leader take snapshots on a schedule, and keep them in a folder or a bucket.
package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	metrics "github.com/hashicorp/go-metrics/compat"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/store"
)

const (
	// retryTime is the longest wait after a failure.
	retryTime = time.Minute
	// patience bounds one snapshot, so that a store which hangs is reported.
	patience = 30 * time.Minute
)

// A Schedule is one server's part in it.
type Schedule struct {
	settings   *config.Snapshot
	server     string
	scratch    string
	cluster    *cluster.Cluster
	logger     *slog.Logger
	shelf      shelf
	recipients []age.Recipient
	since      model.Instant
}

// New prepares the schedule that the configuration asks for.
func New(cfg *config.Agent, c *cluster.Cluster, logger *slog.Logger) (_ *Schedule, err error) {
	s := &Schedule{settings: &cfg.Snapshot, server: cfg.Name, scratch: cfg.Server.DataDir, cluster: c, logger: logger, since: model.Now()}
	if s.recipients, err = s.settings.Recipients(); err != nil {
		return nil, err
	}
	if s.shelf = folder(s.settings.Path); s.settings.S3.URL != "" {
		s.shelf, err = openBucket(s.settings.S3)
	}
	return s, err
}

// Gauges gives the age of the last good snapshot, on every server. Before the first it counts from this server's start.
func (s *Schedule) Gauges(gauge func(name string, value float64, labels ...string)) {
	if s.settings.Destination() == "" {
		return
	}
	last := s.last().Time
	if last == 0 {
		last = s.since
	}
	gauge("snapshot.age_seconds", model.Now().Sub(last).Seconds())
}

func (s *Schedule) last() model.Backup {
	if status := store.BackupStatus.Get(s.cluster.Store.Snapshot()); status != nil {
		return status.Last
	}
	return model.Backup{}
}

// Run is the leader's controller. The last snapshot's time is in the log, so an election neither hastens nor delays the next.
func (s *Schedule) Run(ctx context.Context, log store.Writer) error {
	if s.settings.Destination() == "" {
		return nil
	}
	interval := s.settings.Interval
	var wait time.Duration
	if last := s.last(); last.Destination == s.settings.Destination() {
		wait = min(interval, interval-model.Now().Sub(last.Time)) // another server's clock may have been ahead
	}
	for retry.Sleep(ctx, wait) {
		var record store.RecordBackup
		var err error
		if record.Backup, err = s.take(ctx); ctx.Err() != nil {
			break
		}
		if wait = interval - model.Now().Sub(record.Backup.Time); err != nil {
			s.logger.Error("the scheduled snapshot failed", "destination", s.settings.Destination(), "error", err)
			metrics.IncrCounter([]string{"snapshot", "failures"}, 1)
			record.Error, wait = fmt.Sprintf("%s: %.1000s", s.server, err), min(interval, retryTime)
		}
		if _, err := log.Write(ctx, &record); err != nil {
			return err
		}
	}
	return nil
}

func (s *Schedule) take(ctx context.Context) (model.Backup, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// With the cluster's ID in the name, an empty cluster that replaces a lost one cannot prune that one's snapshots.
	identity := store.Cluster.Get(s.cluster.Store.Snapshot())
	prefix := fmt.Sprintf("muster-%s-", identity.ID.Short())
	backup := model.Backup{Time: model.Now(), Server: s.server, Destination: s.settings.Destination()}
	if backup.Name = prefix + backup.Time.Time().UTC().Format(stamp) + ".snap"; s.recipients != nil {
		backup.Name += ".age"
	}

	file, err := os.CreateTemp(s.scratch, "backup")
	if err != nil {
		return backup, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil { // so that a crash leaves nothing
		return backup, err
	}
	sum := sha256.New()
	if backup.Index, err = s.write(io.MultiWriter(file, sum)); err != nil {
		return backup, err
	}
	if backup.Size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return backup, err
	}
	if err := s.shelf.put(ctx, backup.Name, io.NewSectionReader(file, 0, backup.Size)); err != nil {
		return backup, fmt.Errorf("storing %s: %w", backup.Name, err)
	}
	if err := s.verify(ctx, backup.Name, sum.Sum(nil)); err != nil {
		return backup, errors.Join(fmt.Errorf("reading %s back: %w", backup.Name, err), s.shelf.remove(ctx, backup.Name))
	}
	if err := s.prune(ctx, prefix, backup.Name); err != nil { // the snapshot is good all the same
		s.logger.Warn("cannot remove old snapshots", "destination", backup.Destination, "error", err)
	}
	return backup, nil
}

// stamp makes names sort by time.
const stamp = "20060102T150405.000Z"

// write saves the state, having checked that it can be read.
func (s *Schedule) write(to io.Writer) (index uint64, _ error) {
	archive, err := s.cluster.Archive()
	if err != nil {
		return 0, err
	}
	defer archive.Close()
	if err := archive.Check(); err != nil {
		return 0, err
	}
	if s.recipients == nil {
		_, err := archive.WriteTo(to)
		return archive.Index, err
	}
	sealed, err := age.Encrypt(to, s.recipients...)
	if err != nil {
		return 0, err
	}
	_, err = archive.WriteTo(sealed)
	return archive.Index, errors.Join(err, sealed.Close())
}

func (s *Schedule) verify(ctx context.Context, name string, want []byte) error {
	stored, err := s.shelf.get(ctx, name)
	if err != nil {
		return err
	}
	defer stored.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, stored); err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), want) {
		return errors.New("it differs from what was written")
	}
	return nil
}

// prune removes the oldest of this cluster's snapshots. The newest stays whatever the clocks have said.
func (s *Schedule) prune(ctx context.Context, prefix, newest string) error {
	names, err := s.shelf.list(ctx, prefix)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		when, isSnapshot := strings.CutSuffix(strings.TrimSuffix(strings.TrimPrefix(name, prefix), ".age"), ".snap")
		_, err := time.Parse(stamp, when)
		return name == newest || !isSnapshot || err != nil
	})
	slices.Sort(names)
	for _, name := range names[:max(0, len(names)+1-s.settings.Retain)] {
		if err := s.shelf.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
