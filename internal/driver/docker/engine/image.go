package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Credentials are for a registry. The zero value is none.
type Credentials struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identitytoken,omitempty"`
	ServerAddress string `json:"serveraddress,omitempty"`
}

// Progress is a step of a pull or a load.
type Progress struct {
	ID, Status     string // of a layer
	ProgressDetail struct{ Current, Total int64 }
	Stream, Error  string
}

// An Image is what muster reads of one.
type Image struct {
	ID                    string
	RepoTags, RepoDigests []string
}

// InspectImage describes an image, by its ID or name.
func (c *Client) InspectImage(ctx context.Context, name string) (Image, error) {
	return get[Image](ctx, c, "/images/"+name+"/json", nil)
}

// RemoveImage removes a name, and with the last its image, unless a container has that.
func (c *Client) RemoveImage(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/images/"+name, nil, nil, nil)
}

// Pull fetches one tag or digest of a repository. The platform may be empty.
func (c *Client) Pull(ctx context.Context, repository, version, platform string, credentials Credentials, step func(Progress)) error {
	request, err := c.request(ctx, http.MethodPost, "/images/create", url.Values{"fromImage": {repository}, "tag": {version}, "platform": {platform}}, nil)
	if err != nil {
		return err
	}
	if credentials != (Credentials{}) {
		text, _ := json.Marshal(credentials) //nolint:gosec // they are for the engine
		request.Header.Set("X-Registry-Auth", base64.URLEncoding.EncodeToString(text))
	}
	response, err := c.send(request) //nolint:bodyclose // follow does
	if err != nil {
		return err
	}
	return follow(response.Body, step)
}

// Load takes in what `docker save` wrote, and returns the name or ID of its last image.
func (c *Client) Load(ctx context.Context, archive io.Reader) (name string, err error) {
	stream, err := c.stream(ctx, http.MethodPost, "/images/load", url.Values{"quiet": {"1"}}, archive)
	if err != nil {
		return "", err
	}
	err = follow(stream, func(p Progress) {
		if words := strings.Fields(p.Stream); strings.HasPrefix(p.Stream, "Loaded image") {
			name = words[len(words)-1]
		}
	})
	return name, err
}

// Import makes an image from the archive of a file system.
func (c *Client) Import(ctx context.Context, repository, tag string, archive io.Reader) error {
	stream, err := c.stream(ctx, http.MethodPost, "/images/create", url.Values{"fromSrc": {"-"}, "repo": {repository}, "tag": {tag}}, archive)
	if err != nil {
		return err
	}
	return follow(stream, func(Progress) {})
}

// follow reads a stream of steps, of which the last may be a failure.
func follow(stream io.ReadCloser, step func(Progress)) error {
	defer stream.Close()
	return each(stream, func(p Progress) error {
		if p.Error != "" {
			return errors.New(p.Error)
		}
		step(p)
		return nil
	})
}
