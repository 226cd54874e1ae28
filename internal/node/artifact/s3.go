package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/internal/s3"
)

func (f *Fetcher) bucketOf(from *source) (_ s3.Bucket, key string) {
	options := from.url.Query()
	b, key := s3.Locate(from.url, options.Get("region"))
	b.Client = newClient(from.insecure)
	b.Credentials = s3.Credentials{ID: options.Get("aws_access_key_id"), Secret: options.Get("aws_access_key_secret"), Token: options.Get("aws_access_token")}
	env := func(name string) string {
		if !slices.Contains(f.Environment, name) {
			return ""
		}
		return os.Getenv(name)
	}
	if b.Credentials.ID == "" {
		b.Credentials = s3.Credentials{ID: env("AWS_ACCESS_KEY_ID"), Secret: env("AWS_SECRET_ACCESS_KEY"), Token: env("AWS_SESSION_TOKEN")}
	}
	return b, key
}

// fetchFromBucket gets an object, or else all those that have its name as their folder.
func (f *Fetcher) fetchFromBucket(ctx context.Context, from *source, to *target) error {
	b, key := f.bucketOf(from)
	oneFile := from.mode == "file" || from.archive != "" || from.checksum != ""
	if oneFile || from.mode == "any" && key != "" && !strings.HasSuffix(key, "/") {
		query := url.Values{}
		if version := from.url.Query().Get("version"); version != "" {
			query.Set("versionId", version)
		}
		err := f.fetchFile(ctx, from, to, func() (io.ReadCloser, error) { return b.Get(ctx, key, query) })
		if refusal, ok := errors.AsType[*s3.Refusal](err); oneFile || !ok || refusal.Status != http.StatusNotFound {
			return err
		}
	}
	return to.receive(ctx, false, walkBucket(ctx, b, strings.TrimPrefix(strings.TrimSuffix(key, "/")+"/", "/")))
}

func walkBucket(ctx context.Context, b s3.Bucket, prefix string) walk {
	return func(accept func(entry) error) error {
		outcome := errors.New("the bucket has no such object or folder")
		for key, err := range b.Keys(ctx, prefix) {
			if err != nil {
				return err
			}
			if outcome = nil; strings.HasSuffix(key, "/") { // it only marks a folder
				continue
			}
			body, err := b.Get(ctx, key, nil)
			if err != nil {
				return fmt.Errorf("for %.200q, %w", key, err)
			}
			if err := cmp.Or(accept(entry{name: strings.TrimPrefix(key, prefix), mode: 0o644, body: body}), body.Close()); err != nil {
				return err
			}
		}
		return outcome
	}
}
