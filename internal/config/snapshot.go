package config

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/muster/muster/internal/model"
)

// Snapshot has the leader take snapshots on a schedule, if it names a folder or a bucket.
type Snapshot struct {
	Interval time.Duration `setting:"interval,zero"` // the time between snapshots
	Retain   int           `setting:"retain,zero"`   // how many are kept
	Path     string        `setting:"path"`          // a folder to keep them in
	// EncryptTo lists age recipients, any of whom can open a snapshot.
	EncryptTo []string   `setting:"encrypt_to"`
	S3        SnapshotS3 `setting:"s3"`
}

// SnapshotS3 is a place in S3 or a store like it.
type SnapshotS3 struct {
	URL             string       `setting:"url"`                        // the bucket's address, and a folder in it
	Region          string       `setting:"region"`                     // by default AWS_REGION
	AccessKeyID     string       `setting:"access_key_id"`              // by default AWS_ACCESS_KEY_ID
	SecretAccessKey model.Secret `setting:"secret_access_key" json:"-"` // by default AWS_SECRET_ACCESS_KEY
	SessionToken    model.Secret `setting:"session_token" json:"-"`     // by default AWS_SESSION_TOKEN
	CAFile          string       `setting:"ca_file"`                    // trusted in place of the system's authorities
}

// Destination is where snapshots go, or "" if none are taken.
func (s *Snapshot) Destination() string { return cmp.Or(s.Path, s.S3.URL) }

// Recipients parses EncryptTo.
func (s *Snapshot) Recipients() ([]age.Recipient, error) {
	if len(s.EncryptTo) == 0 {
		return nil, nil
	}
	return age.ParseRecipients(strings.NewReader(strings.Join(s.EncryptTo, "\n")))
}

func (l *loader) resolveSnapshot() {
	s := &l.agent.Snapshot
	if s.Destination() == "" {
		for path, setting := range l.settings {
			if strings.HasPrefix(path, "snapshot.") && setting.at != "" {
				l.refuse(path, "needs somewhere to keep snapshots: set snapshot.path or snapshot.s3.url")
			}
		}
		return
	}
	if s.Interval < time.Second {
		l.refuse("snapshot.interval", "must be at least 1s")
	}
	if s.Retain < 1 {
		l.refuse("snapshot.retain", "must be at least 1")
	}
	if _, err := s.Recipients(); err != nil {
		l.refuse("snapshot.encrypt_to", `must list public keys as age-keygen prints them, "age1..."`) // the error might quote a private one
	}
	switch address, err := url.Parse(s.S3.URL); {
	case s.Path != "" && s.S3.URL != "":
		l.refuse("snapshot.path", "and snapshot.s3.url exclude each other")
	case s.Path != "" && !filepath.IsAbs(s.Path):
		l.refuse("snapshot.path", "must be an absolute path, not %q", s.Path)
	case s.Path != "":
	case err != nil || address.Scheme != "https" && address.Scheme != "http" || address.User != nil || address.RawQuery != "":
		l.refuse("snapshot.s3.url", `must be like "https://s3.eu-west-1.amazonaws.com/BUCKET/FOLDER"`)
	case s.S3.AccessKeyID == "":
		s.S3.AccessKeyID = os.Getenv("AWS_ACCESS_KEY_ID")
		s.S3.SecretAccessKey, s.S3.SessionToken = model.Secret(os.Getenv("AWS_SECRET_ACCESS_KEY")), model.Secret(os.Getenv("AWS_SESSION_TOKEN"))
	}
	s.S3.Region = cmp.Or(s.S3.Region, os.Getenv("AWS_REGION"))
	if !l.agent.Server.Enabled {
		l.note("snapshot.interval", "and the rest of its block have no effect on an agent that is not a server")
	}
}
