package config_test

import (
	"flag"
	"net"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/config"
)

const (
	sampleHCL = `datacenter = "köln"
client {
  servers = ["a", "b:1"]
  meta {
    note = <<EOT
two
lines
EOT
  }
}
`
	sampleJSON = `{"datacenter": "köln",
"client": [{"servers": ["a", "b:1"], "meta": {"note": "two\nlines\n"}}]}
`
)

func loadText(t *testing.T, text string) (*config.Agent, []string, error) {
	t.Helper()
	return load(t, "-dev", "-config", write(t, filepath.Join(t.TempDir(), "agent"), []byte(text)))
}

func TestSyntaxAndEncodingDoNotMatter(t *testing.T) {
	want := config.Dev()
	want.Datacenter = "köln"
	want.Client.Servers = []string{"a:4647", "b:1"}
	want.Client.Meta = map[string]string{"note": "two\nlines\n"}
	for _, clean := range []string{sampleHCL, sampleJSON} {
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for _, text := range []string{clean, crlf, "\ufeff" + clean, utf16} {
			if got, _, err := loadText(t, text); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gave %+v, %v", text, got, err)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"#" + strings.Repeat(" ", 1<<20), "larger than the limit of 1 MiB"},
		{strings.Repeat("a {", 300_000), "nested more than 32 deep"},
		{"a = " + strings.Repeat("[", 1_000_000), "nested more than 32 deep"},
		{strings.Repeat("a ", 400_000) + "{}", "nested more than 32 deep"},
		{strings.Repeat(`{"a":`, 200_000), "nested more than 32 deep"},
		{strings.Repeat("a", 1_000_000) + " = 1", "longer than 256 bytes"},
	} {
		if _, _, err := loadText(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q...: got %.200v, want %q", c.text, err, c.want)
		}
	}
	_, _, err := loadText(t, strings.Repeat("nonsense {}\n", 10_000))
	if lines := strings.Count(err.Error(), "\n") + 1; lines != 50 {
		t.Errorf("got %d errors, want the first 50", lines)
	}
}

func TestDamagedFileLoadsOrIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent")
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.SampledFrom([]string{sampleHCL, sampleJSON}).Draw(r, "sample")
		start := rapid.IntRange(0, len(text)).Draw(r, "start")
		end := rapid.IntRange(start, len(text)).Draw(r, "end")
		junk := rapid.StringOfN(rapid.RuneFrom([]rune("{}[]\"\\=:,<$#\n\x00-0e")), 0, 4, -1).Draw(r, "junk")
		_, _, err := load(t, "-dev", "-config", write(t, path, []byte(text[:start]+junk+text[end:])))
		if err != nil && !strings.HasPrefix(err.Error(), path+":") {
			r.Fatalf("the error does not name the file: %v", err)
		}
	})
}

func TestEveryUnsupportedFlagIsWarnedOfOrRefused(t *testing.T) {
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	config.Flags(flags, "muster")
	flags.VisitAll(func(f *flag.Flag) {
		if f.Usage != "" {
			return
		}
		asking := strconv.FormatBool(!strings.HasSuffix(f.Name, "allow-unauthenticated"))
		_, warnings, err := load(t, "-dev", "-"+f.Name+"="+asking)
		if err != nil {
			warnings = append(warnings, err.Error())
		}
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "-"+f.Name) || strings.Contains(warnings[0], "unknown") {
			t.Errorf("-%s gave %q", f.Name, warnings)
		}
	})
}

func TestDev(t *testing.T) {
	agent := config.Dev()
	if device, err := net.InterfaceByName(agent.Client.NetworkInterface); err != nil || device.Flags&net.FlagLoopback == 0 {
		t.Errorf("the interface %q is not loopback: %v", agent.Client.NetworkInterface, err)
	}
	agent.Client.AllocDir = "/elsewhere"
	agent.UseDataDir("/tmp/x")
	got := []string{agent.DataDir, agent.Server.DataDir, agent.Client.StateDir, agent.Client.AllocDir}
	if want := []string{"/tmp/x", "/tmp/x/server", "/tmp/x/client", "/elsewhere"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got the folders %q, want %q", got, want)
	}
}

func TestWildcardBindAdvertisesARealAddress(t *testing.T) {
	agent, _, err := load(t, "-dev", "-insecure", "-bind=0.0.0.0")
	if err != nil {
		t.Fatal(err)
	}
	if ip := net.ParseIP(agent.Advertise.RPC); ip == nil || ip.IsUnspecified() || agent.Addresses.RPC != "0.0.0.0" {
		t.Errorf("binds %q and advertises %q", agent.Addresses.RPC, agent.Advertise.RPC)
	}
}

func TestDecimalCommaIsNotDropped(t *testing.T) {
	for _, text := range []string{`client { artifact { cache_size = "1,5GB" } }`, `server { job_max_source_size = "1,5MB" }`} {
		if _, _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), "must be a size") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
