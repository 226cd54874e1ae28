package s3

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// sign gives a request AWS's Signature Version 4. Its path and query must have been escaped by the functions below.
func (b Bucket) sign(r *http.Request, bodySum []byte, now time.Time) {
	s, header := b.Credentials, r.Header
	if s.ID == "" {
		return
	}
	stamp, body := now.UTC().Format("20060102T150405Z"), fmt.Sprintf("%x", bodySum)
	header.Set("Host", r.URL.Host)
	header.Set("X-Amz-Content-Sha256", body)
	header.Set("X-Amz-Date", stamp)
	names := []string{"host", "x-amz-content-sha256", "x-amz-date"}
	if s.Token != "" {
		header.Set("X-Amz-Security-Token", s.Token)
		names = append(names, "x-amz-security-token")
	}
	request := []string{r.Method, r.URL.EscapedPath(), r.URL.RawQuery}
	for _, name := range names {
		request = append(request, name+":"+header.Get(name))
	}
	signed := strings.Join(names, ";")
	request = append(request, "", signed, body)

	const algorithm = "AWS4-HMAC-SHA256"
	scope := stamp[:8] + "/" + b.region + "/s3/aws4_request"
	summary := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, stamp, scope, sha256.Sum256([]byte(strings.Join(request, "\n"))))
	signature := []byte("AWS4" + s.Secret)
	for _, part := range append(strings.Split(scope, "/"), summary) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, s.ID, scope, signed, signature))
}

func escapeQuery(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

func escapePath(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}
