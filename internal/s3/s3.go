// Package s3 speaks the little of S3 that muster needs, since an SDK would add a fifth to the binary.
package s3

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A Bucket is one at AWS, or in any store that speaks S3.
type Bucket struct {
	Client *http.Client
	// Credentials with no ID are anonymous. The machine's metadata service is never asked for any.
	Credentials Credentials

	url    url.URL // its path is empty, or else the bucket's name
	region string
}

// Credentials sign requests.
type Credentials struct{ ID, Secret, Token string }

// Locate splits an object's address. The region is used unless the host names one.
func Locate(address *url.URL, region string) (_ Bucket, key string) {
	b := Bucket{url: url.URL{Scheme: address.Scheme, Host: address.Host}}
	var named string
	if aws := regexp.MustCompile(`^(?:(.+)\.)?s3(?:\.dualstack)?(?:[.-]([a-z0-9-]+))?\.amazonaws\.com(?:\.cn)?$`).FindStringSubmatch(b.url.Hostname()); aws != nil {
		named, region = aws[1], cmp.Or(aws[2], region)
	}
	b.region = cmp.Or(region, "us-east-1")
	key = strings.TrimPrefix(address.Path, "/")
	if named == "" {
		named, key, _ = strings.Cut(key, "/")
		b.url.Path = "/" + named
	} else if strings.Contains(named, ".") { // no certificate covers such a host
		b.url.Host, b.url.Path = strings.TrimPrefix(b.url.Host, named+"."), "/"+named
	}
	if strings.HasSuffix(b.url.Host, "s3.amazonaws.com") && b.region != "us-east-1" {
		b.url.Host = strings.TrimSuffix(b.url.Host, "amazonaws.com") + b.region + ".amazonaws.com"
	}
	return b, key
}

// String gives the address and the region.
func (b Bucket) String() string { return b.url.String() + " " + b.region }

// A Refusal is an answer other than success.
type Refusal struct {
	Status int
	Code   string // S3's own, such as NoSuchBucket
}

func (r *Refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the server answered %d %s: %.100s", r.Status, http.StatusText(r.Status), r.Code), ": ")
}

func (b Bucket) do(ctx context.Context, method, key string, query url.Values, content *io.SectionReader) (io.ReadCloser, error) {
	address := b.url
	address.Path += "/" + key
	address.RawPath, address.RawQuery = escapePath(address.Path), escapeQuery(query)
	request, hash := &http.Request{Method: method, URL: &address, Header: http.Header{}}, sha256.New()
	if content != nil {
		request.ContentLength, request.Body = content.Size(), io.NopCloser(io.NewSectionReader(content, 0, content.Size()))
		if _, err := io.Copy(hash, io.NewSectionReader(content, 0, content.Size())); err != nil {
			return nil, err
		}
	}
	b.sign(request, hash.Sum(nil), time.Now())
	response, err := b.Client.Do(request.WithContext(ctx))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNoContent {
		return response.Body, nil
	}
	defer response.Body.Close()
	var said struct{ Code string }
	_ = xml.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&said) // the status will do without it
	return nil, &Refusal{response.StatusCode, said.Code}
}

// Get reads an object.
func (b Bucket) Get(ctx context.Context, key string, query url.Values) (io.ReadCloser, error) {
	return b.do(ctx, http.MethodGet, key, query, nil)
}

// Put stores an object in one request, which AWS limits to 5 GiB.
func (b Bucket) Put(ctx context.Context, key string, content *io.SectionReader) error {
	return discard(b.do(ctx, http.MethodPut, key, nil, content))
}

// Delete removes an object.
func (b Bucket) Delete(ctx context.Context, key string) error {
	return discard(b.do(ctx, http.MethodDelete, key, nil, nil))
}

func discard(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	return body.Close()
}

// Keys yields those that have the prefix.
func (b Bucket) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for query := (url.Values{"list-type": {"2"}, "prefix": {prefix}}); ; {
			page, err := b.list(ctx, query)
			if err != nil {
				yield("", err)
				return
			}
			for _, object := range page.Contents {
				if !yield(object.Key, nil) {
					return
				}
			}
			if query.Set("continuation-token", page.NextContinuationToken); !page.IsTruncated || page.NextContinuationToken == "" {
				return
			}
		}
	}
}

type listing struct {
	Contents              []struct{ Key string }
	IsTruncated           bool
	NextContinuationToken string
}

func (b Bucket) list(ctx context.Context, query url.Values) (page listing, _ error) {
	body, err := b.Get(ctx, "", query)
	if err != nil {
		return page, err
	}
	defer body.Close()
	if err := xml.NewDecoder(io.LimitReader(body, 16<<20)).Decode(&page); err != nil {
		return page, fmt.Errorf("cannot read the bucket's listing: %w", err)
	}
	return page, nil
}
