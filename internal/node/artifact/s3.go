package artifact

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A bucket is one at AWS, or in any store that speaks S3.
type bucket struct {
	url      url.URL // its path is empty, or else the bucket's name
	signer   signer
	insecure bool
}

// bucketOf also returns the key. It never asks the machine's metadata service for credentials.
func (f *Fetcher) bucketOf(from *source) (_ bucket, key string) {
	options := from.url.Query()
	b := bucket{url: url.URL{Scheme: from.url.Scheme, Host: from.url.Host}, insecure: from.insecure}
	b.signer = signer{id: options.Get("aws_access_key_id"), secret: options.Get("aws_access_key_secret"), token: options.Get("aws_access_token")}
	env := func(name string) string {
		if !slices.Contains(f.Environment, name) {
			return ""
		}
		return os.Getenv(name)
	}
	if b.signer.id == "" {
		b.signer = signer{id: env("AWS_ACCESS_KEY_ID"), secret: env("AWS_SECRET_ACCESS_KEY"), token: env("AWS_SESSION_TOKEN")}
	}
	var named, region string
	if aws := regexp.MustCompile(`^(?:(.+)\.)?s3(?:\.dualstack)?(?:[.-]([a-z0-9-]+))?\.amazonaws\.com(?:\.cn)?$`).FindStringSubmatch(b.url.Hostname()); aws != nil {
		named, region = aws[1], aws[2]
	}
	b.signer.region = cmp.Or(region, options.Get("region"), "us-east-1")
	key = strings.TrimPrefix(from.url.Path, "/")
	if named == "" {
		named, key, _ = strings.Cut(key, "/")
		b.url.Path = "/" + named
	} else if strings.Contains(named, ".") { // no certificate covers such a host
		b.url.Host, b.url.Path = strings.TrimPrefix(b.url.Host, named+"."), "/"+named
	}
	if strings.HasSuffix(b.url.Host, "s3.amazonaws.com") && b.signer.region != "us-east-1" {
		b.url.Host = strings.TrimSuffix(b.url.Host, "amazonaws.com") + b.signer.region + ".amazonaws.com"
	}
	return b, key
}

func (b bucket) get(ctx context.Context, key string, query url.Values) (io.ReadCloser, error) {
	address := b.url
	address.Path += "/" + key
	address.RawPath, address.RawQuery = escapePath(address.Path), escapeQuery(query)
	return get(ctx, &address, b.signer.headers(&address, time.Now()), b.insecure)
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
		err := f.fetchFile(ctx, from, to, func() (io.ReadCloser, error) { return b.get(ctx, key, query) })
		if oneFile || !errors.Is(err, statusError(http.StatusNotFound)) {
			return err
		}
	}
	return to.receive(ctx, false, b.walk(ctx, strings.TrimPrefix(strings.TrimSuffix(key, "/")+"/", "/")))
}

func (b bucket) walk(ctx context.Context, prefix string) walk {
	return func(accept func(entry) error) error {
		for query := (url.Values{"list-type": {"2"}, "prefix": {prefix}}); ; {
			page, err := b.list(ctx, query)
			if err != nil {
				return err
			}
			if len(page.Contents) == 0 && !page.IsTruncated && !query.Has("continuation-token") {
				return errors.New("the bucket has no such object or folder")
			}
			for _, object := range page.Contents {
				if strings.HasSuffix(object.Key, "/") { // it only marks a folder
					continue
				}
				body, err := b.get(ctx, object.Key, nil)
				if err != nil {
					return fmt.Errorf("for %.200q, %w", object.Key, err)
				}
				if err := cmp.Or(accept(entry{name: strings.TrimPrefix(object.Key, prefix), mode: 0o644, body: body}), body.Close()); err != nil {
					return err
				}
			}
			if query.Set("continuation-token", page.NextContinuationToken); !page.IsTruncated || page.NextContinuationToken == "" {
				return nil
			}
		}
	}
}

type listing struct {
	Contents              []struct{ Key string }
	IsTruncated           bool
	NextContinuationToken string
}

func (b bucket) list(ctx context.Context, query url.Values) (page listing, _ error) {
	body, err := b.get(ctx, "", query)
	if err != nil {
		return page, err
	}
	defer body.Close()
	if err := xml.NewDecoder(io.LimitReader(body, 16<<20)).Decode(&page); err != nil {
		return page, fmt.Errorf("cannot read the bucket's listing: %w", err)
	}
	return page, nil
}
