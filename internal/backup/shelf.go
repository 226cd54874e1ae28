package backup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/s3"
)

// A shelf keeps files by name. One is either there whole or not at all.
type shelf interface {
	put(ctx context.Context, name string, content *io.SectionReader) error
	get(ctx context.Context, name string) (io.ReadCloser, error)
	list(ctx context.Context, prefix string) ([]string, error)
	remove(ctx context.Context, name string) error
}

type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) put(_ context.Context, name string, content *io.SectionReader) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	// The name is the same for each of the cluster's snapshots, so crashes cannot fill the folder.
	partial := f.path("." + name[:strings.LastIndex(name, "-")] + ".partial")
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(partial)
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial, f.path(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f folder) get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) remove(_ context.Context, name string) error { return os.Remove(f.path(name)) }

func (f folder) list(_ context.Context, prefix string) (names []string, _ error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

type bucket struct {
	s3.Bucket
	folder string // empty, or ending in a slash
}

func openBucket(settings config.SnapshotS3) (b bucket, _ error) {
	address, err := url.Parse(settings.URL)
	if err != nil {
		return b, err
	}
	b.Bucket, b.folder = s3.Locate(address, settings.Region)
	b.folder = strings.TrimPrefix(strings.TrimSuffix(b.folder, "/")+"/", "/")
	b.Credentials = s3.Credentials{ID: settings.AccessKeyID, Secret: string(settings.SecretAccessKey), Token: string(settings.SessionToken)}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.CAFile != "" {
		text, err := os.ReadFile(settings.CAFile)
		if trust.RootCAs = x509.NewCertPool(); err != nil || !trust.RootCAs.AppendCertsFromPEM(text) {
			return b, errors.Join(fmt.Errorf("snapshot.s3.ca_file: no certificate can be read from %s", settings.CAFile), err)
		}
	}
	b.Client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableCompression: true, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the state goes nowhere else
	}
	return b, nil
}

func (b bucket) put(ctx context.Context, name string, content *io.SectionReader) error {
	return b.Put(ctx, b.folder+name, content)
}

func (b bucket) get(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.Get(ctx, b.folder+name, nil)
}

func (b bucket) remove(ctx context.Context, name string) error { return b.Delete(ctx, b.folder+name) }

func (b bucket) list(ctx context.Context, prefix string) (names []string, _ error) {
	for key, err := range b.Keys(ctx, b.folder+prefix) {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(key, b.folder))
	}
	return names, nil
}
