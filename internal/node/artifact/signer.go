package artifact

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A signer gives a GET request AWS's Signature Version 4. One with no ID leaves it anonymous.
type signer struct{ id, secret, token, region string }

// headers takes an address whose path and query were escaped by the functions below.
func (s signer) headers(address *url.URL, now time.Time) http.Header {
	if s.id == "" {
		return nil
	}
	stamp, noBody := now.UTC().Format("20060102T150405Z"), fmt.Sprintf("%x", sha256.Sum256(nil))
	header := http.Header{"Host": {address.Host}, "X-Amz-Content-Sha256": {noBody}, "X-Amz-Date": {stamp}}
	names := []string{"host", "x-amz-content-sha256", "x-amz-date"}
	if s.token != "" {
		header.Set("X-Amz-Security-Token", s.token)
		names = append(names, "x-amz-security-token")
	}
	request := []string{http.MethodGet, address.EscapedPath(), address.RawQuery}
	for _, name := range names {
		request = append(request, name+":"+header.Get(name))
	}
	signed := strings.Join(names, ";")
	request = append(request, "", signed, noBody)

	const algorithm = "AWS4-HMAC-SHA256"
	scope := stamp[:8] + "/" + s.region + "/s3/aws4_request"
	summary := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, stamp, scope, sha256.Sum256([]byte(strings.Join(request, "\n"))))
	signature := []byte("AWS4" + s.secret)
	for _, part := range append(strings.Split(scope, "/"), summary) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, s.id, scope, signed, signature))
	return header
}

func escapeQuery(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

func escapePath(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}
