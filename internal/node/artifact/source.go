package artifact

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// A source is an artifact block with its references resolved and its address taken apart.
type source struct {
	protocol string   // http, git or s3
	url      *url.URL // its query holds the options that are for the protocol
	header   http.Header
	insecure bool
	mode     string // any, file or dir

	subdir   string // a pattern for the folder, within it, that is wanted
	checksum string
	archive  string // the format, or "" if it is not to be unpacked
	filename string // in mode any
}

// options lists those of the protocols that do not pass theirs on to the server.
var options = map[string][]string{
	"git": {"ref", "depth", "sshkey"},
	"s3":  {"aws_access_key_id", "aws_access_key_secret", "aws_access_token", "region", "version"},
}

// parse reads [PROTOCOL::]ADDRESS[//SUBDIR][?OPTIONS]. Its errors quote nothing that may be a credential.
func parse(spec *model.Artifact, resolve func(string) string) (*source, error) {
	s := &source{header: http.Header{}, insecure: spec.GetterInsecure, mode: cmp.Or(spec.GetterMode, "any")}
	if err := s.locate(strings.TrimSpace(resolve(spec.GetterSource))); err != nil {
		return nil, err
	}
	for name, value := range spec.GetterHeaders {
		s.header.Set(name, resolve(value))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.GetterOptions)) {
		s.take(name)
		s.url.RawQuery = strings.TrimPrefix(s.url.RawQuery+"&", "&") + url.Values{name: {resolve(spec.GetterOptions[name])}}.Encode()
	}
	s.checksum, s.filename = strings.TrimSpace(s.take("checksum")), s.take("filename")
	switch s.archive = s.take("archive"); s.archive {
	case "":
		s.archive = formatOf(s.url.Path)
	case "false", "0":
		s.archive = ""
	default:
		if formatOf("."+s.archive) != s.archive {
			return nil, fmt.Errorf("%q is not a kind of archive that muster unpacks", s.archive)
		}
	}
	return s, s.check()
}

func (s *source) locate(address string) (err error) {
	if forced, rest, ok := strings.Cut(address, "::"); ok && !strings.ContainsAny(forced, ":/[") {
		s.protocol, address = forced, rest
	}
	address, query, _ := strings.Cut(address, "?")
	scheme, rest, explicit := strings.Cut(address, "://")
	if !explicit {
		if scheme, rest, err = s.expand(address); err != nil {
			return err
		}
	}
	rest, s.subdir, _ = strings.Cut(rest, "//")
	if s.url, err = url.Parse(scheme + "://" + rest + "?" + query); err != nil {
		return errors.New("it is not a URL")
	}
	s.url.ForceQuery = false
	if s.protocol = cmp.Or(s.protocol, s.url.Scheme); s.protocol == "https" {
		s.protocol = "http"
	}
	if s.url.Scheme == "s3" {
		if s.url.Scheme = "https"; !strings.ContainsAny(s.url.Host, ".:") { // a bare bucket
			s.url.Host += ".s3.amazonaws.com"
		}
	}
	return nil
}

// expand knows the addresses that need no scheme.
func (s *source) expand(address string) (scheme, rest string, _ error) {
	host, _, _ := strings.Cut(address, "/")
	switch {
	case regexp.MustCompile(`^[\w.-]+@[\w.-]+:`).MatchString(address):
		login, repository, _ := strings.Cut(address, ":")
		s.protocol = cmp.Or(s.protocol, "git")
		return "ssh", login + "/" + strings.TrimPrefix(repository, "/"), nil
	case host == "github.com" || host == "gitlab.com" || host == "bitbucket.org":
		s.protocol = cmp.Or(s.protocol, "git")
		if parts := strings.SplitN(address, "/", 4); len(parts) == 4 && !strings.Contains(address, "//") {
			address = path.Join(parts[:3]...) + "//" + parts[3]
		}
		return "https", address, nil
	case strings.HasSuffix(host, ".amazonaws.com"):
		s.protocol = cmp.Or(s.protocol, "s3")
		return "https", address, nil
	}
	return "", "", errors.New("it needs a scheme, such as git::, s3:: or https")
}

// take removes an option and leaves the rest of the query as it was written, since it may be signed.
func (s *source) take(name string) string {
	value := s.url.Query().Get(name)
	pairs := slices.DeleteFunc(strings.Split(s.url.RawQuery, "&"), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	s.url.RawQuery = strings.Join(pairs, "&")
	return value
}

func (s *source) check() error {
	schemes := map[string][]string{"http": {"http", "https"}, "s3": {"http", "https"}, "git": {"http", "https", "ssh", "git"}}[s.protocol]
	switch {
	case schemes == nil:
		return fmt.Errorf("muster downloads over http, https, git and s3, not %s", s.protocol)
	case !slices.Contains(schemes, s.url.Scheme):
		return fmt.Errorf("%s is used over %s, not %s", s.protocol, strings.Join(schemes, ", "), s.url.Scheme)
	case s.url.Hostname() == "" || s.url.Host[0] == '-' || strings.HasPrefix(s.url.User.Username(), "-"):
		return errors.New("it names no host")
	case s.subdir != "" && !filepath.IsLocal(s.subdir):
		return errors.New("the folder after // leads outside it")
	case s.filename != "" && !filepath.IsLocal(s.filename):
		return errors.New("the option filename leads outside the destination")
	case s.protocol == "git" && s.checksum != "":
		return errors.New("a repository has no checksum, so give a commit as the option ref")
	case s.protocol != "http" && len(s.header) > 0:
		return fmt.Errorf("%s takes no headers", s.protocol)
	}
	if s.protocol == "git" {
		s.archive = ""
	}
	for _, name := range slices.Sorted(maps.Keys(s.url.Query())) {
		if known := options[s.protocol]; known != nil && !slices.Contains(known, name) {
			return fmt.Errorf("%s takes the options %s, not %.40s", s.protocol, strings.Join(known, ", "), name)
		}
	}
	if s.protocol == "http" && s.archive == "" && s.subdir != "" { // only an archive has folders, so the slashes are the path's
		whole, err := url.Parse("//host" + s.url.EscapedPath() + "//" + s.subdir)
		if err != nil {
			return errors.New("it is not a URL")
		}
		s.url.Path, s.url.RawPath, s.subdir, s.archive = whole.Path, whole.RawPath, "", formatOf(whole.Path)
	}
	return nil
}

// String leaves out the user and the query, where credentials go.
func (s *source) String() string { return s.url.Scheme + "://" + s.url.Host + s.url.Path }

// redact removes the source's credentials from a text, which may quote a server or git.
func (s *source) redact(text string) string {
	password, _ := s.url.User.Password()
	hidden := []string{s.url.User.String(), password, s.url.RawQuery}
	if s.url.Scheme == "ssh" {
		hidden[0] = ""
	}
	for _, name := range []string{"aws_access_key_secret", "aws_access_token", "sshkey"} {
		hidden = append(hidden, s.url.Query().Get(name))
	}
	for _, secret := range hidden {
		if len(secret) > 3 {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
