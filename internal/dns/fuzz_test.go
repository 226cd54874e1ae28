package dns

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzName(f *testing.F) {
	for _, seed := range []string{"tag.web.service.dc1", "_web._tcp", "n.node.prod.ns.east.dc", "c0000201.addr", "1.2.0.192.in-addr.arpa."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, labels string) {
		if n, ok := parseName(labels); ok {
			require.NotEmpty(t, n.Name)
			require.Contains(t, labels, n.Name)
		}
		if ip, ok := parseReverse(labels); ok {
			require.True(t, ip.IsValid())
		}
	})
}
