package dns

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/go-json-experiment/json"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A zone is a real store behind a real listener.
type zone struct {
	testing.TB
	*store.Store
	directory Directory
	address   string
	consul    func() []string
}

func startZone(t testing.TB) *zone {
	z := &zone{TB: t, Store: store.New()}
	z.configure("{}", consulacl.Open())
	return z
}

// configure moves the zone to a new listener.
func (z *zone) configure(settings string, grant *consulacl.Grant) {
	cfg := Config{DNS: config.DefaultDNS(), Domain: "consul", Datacenter: "dc1", Logger: slog.New(slog.DiscardHandler)}
	require.NoError(z, json.Unmarshal([]byte(settings), &cfg, model.JSON))
	cfg.Consul = z.consul
	server := New(cfg, func(_ context.Context, lookup Lookup) ([]Host, error) {
		if lookup.Datacenter != "" {
			return nil, model.Unavailablef("No path to datacenter")
		}
		return z.directory.Hosts(z.Snapshot(), grant, lookup), nil
	})
	port, err := server.Listen("127.0.0.1:0")
	require.NoError(z, err)
	z.Cleanup(func() { require.NoError(z, server.Close()) })
	z.address = fmt.Sprint("127.0.0.1:", port)
}

func (z *zone) apply(command store.Command) {
	require.NoError(z, z.Apply(store.Logged{Entry: store.NewEntry(command), Index: z.Snapshot().Index + 1})[0])
}

// fleet registers instances of web, each on a node of its own.
func (z *zone) fleet(count int) {
	for i := range count {
		z.apply(&store.ChangeCatalog{
			Node:     &model.CatalogNode{Name: fmt.Sprint("n", i), Address: fmt.Sprintf("10.1.%d.%d", i/256, i%256)},
			Services: []model.CatalogService{{Name: "web", Port: 80}},
		})
	}
}

// fromJob adds an instance as an allocation would, on a node of its own.
func (z *zone) fromJob(name, address string, origin model.JobOrigin) {
	z.apply(&store.ChangeCatalog{Node: &model.CatalogNode{Name: address, Address: "0.0.0.1"}})
	z.Update(func(tx *table.Tx) {
		store.CatalogServices.Put(tx, &model.CatalogService{Node: address, ID: name, Name: name, Job: &origin})
	})
	z.apply(&store.ChangeCatalog{Node: &model.CatalogNode{Name: address, Address: address}}) // which moves the marks
}

func (z *zone) ask(name string, kind uint16, options ...string) *dns.Msg {
	question, client := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), dns.Client{Timeout: time.Minute}
	if slices.Contains(options, "tcp") {
		client.Net = "tcp"
	}
	if slices.Contains(options, "edns") {
		question.SetEdns0(1232, false)
	}
	reply, _, err := client.Exchange(question, z.address)
	require.NoError(z, err)
	return reply
}

var serial = regexp.MustCompile(`\d{10} `)

func show(reply *dns.Msg) string {
	var lines []string
	for prefix, section := range map[string][]dns.RR{"": reply.Answer, "~ authority ": reply.Ns, "~ extra ": reply.Extra} {
		for _, record := range section {
			if record.Header().Rrtype != dns.TypeOPT {
				lines = append(lines, prefix+serial.ReplaceAllString(strings.Join(strings.Fields(record.String()), " "), ""))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(append([]string{dns.RcodeToString[reply.Rcode]}, lines...), "\n")
}

// TestScenarios runs the files in testdata. Each line of an `ask` is a type and a name.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		z := startZone(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out []string
			for line := range strings.Lines(d.Input) {
				switch words := strings.Fields(line); d.Cmd {
				case "register":
					change := new(store.ChangeCatalog)
					require.NoError(t, json.Unmarshal([]byte(line), change, model.JSON))
					z.apply(change)
				case "job":
					z.fromJob(words[2], words[3], model.JobOrigin{Provider: model.Provider(words[0]), Namespace: words[1]})
				case "configure":
					z.configure(line, consulacl.Open())
				case "ask":
					out = append(out, strings.TrimSpace(line)+": "+show(z.ask(words[1], dns.StringToType[words[0]], "edns")))
				default:
					t.Fatalf("unknown command %q", d.Cmd)
				}
			}
			return strings.Join(out, "\n")
		})
	})
}

func TestAnswersFitTheirTransport(t *testing.T) {
	z := startZone(t)
	z.fleet(300)
	for _, c := range []struct {
		settings, options string
		kind              uint16
		answers           int
		truncated         bool
	}{
		{`{}`, "", dns.TypeA, 3, false},
		{`{}`, "", dns.TypeSRV, 3, false},
		{`{}`, "edns", dns.TypeA, 74, false},
		{`{}`, "tcp", dns.TypeA, 300, false},
		{`{}`, "tcp", dns.TypeSRV, 300, false},
		{`{"EnableTruncate": true}`, "", dns.TypeA, 3, true},
		{`{"EnableTruncate": true}`, "edns", dns.TypeA, 74, true},
		{`{"EnableTruncate": true}`, "tcp", dns.TypeA, 300, false},
		{`{"UDPAnswerLimit": 100}`, "", dns.TypeA, 29, false},
		{`{"ARecordLimit": 2, "EnableTruncate": true}`, "", dns.TypeA, 2, false},
		{`{"ARecordLimit": 5}`, "tcp", dns.TypeA, 5, false},
	} {
		z.configure(c.settings, consulacl.Open())
		reply := z.ask("web.service.consul", c.kind, c.options)
		require.Len(t, reply.Answer, c.answers, "%+v", c)
		require.Equal(t, c.truncated, reply.Truncated, "%+v", c)
	}
}

func TestEveryTargetThatFitsHasItsAddress(t *testing.T) {
	z := startZone(t)
	z.fleet(300)
	reply := z.ask("web.service.consul", dns.TypeSRV, "edns")
	require.Greater(t, len(reply.Answer), 10)
	require.Len(t, reply.Extra, len(reply.Answer)+1, "an address for each, and the OPT record")
	for i, record := range reply.Answer {
		require.Equal(t, record.(*dns.SRV).Target, reply.Extra[i].Header().Name)
	}
}

func TestEveryInstanceComesFirst(t *testing.T) {
	z := startZone(t)
	z.fleet(8)
	first := map[string]bool{}
	for range 400 { // one in 10^22 runs would miss one by chance
		first[z.ask("web.service.consul", dns.TypeA).Answer[0].(*dns.A).A.String()] = true
	}
	require.Len(t, first, 8)
}

func TestTheGrantHidesNodesAndServices(t *testing.T) {
	z := startZone(t)
	z.fleet(2)
	reader := func(rules string) *consulacl.Grant {
		policy, err := consulacl.Parse(rules)
		require.NoError(t, err)
		return &consulacl.Grant{Policies: []consulacl.Policy{policy}}
	}
	z.configure("{}", reader(`node "n1" { policy = "read" }  service "web" { policy = "read" }`))
	require.Equal(t, "NOERROR\nweb.service.consul. 0 IN A 10.1.0.1", show(z.ask("web.service.consul", dns.TypeA)))
	require.Equal(t, dns.RcodeNameError, z.ask("n0.node.consul", dns.TypeA).Rcode)
	require.Empty(t, z.ask("0.0.1.10.in-addr.arpa", dns.TypePTR).Answer)

	z.configure("{}", reader(`node_prefix "" { policy = "read" }`))
	require.Equal(t, dns.RcodeNameError, z.ask("web.service.consul", dns.TypeA).Rcode)
	require.Len(t, z.ask("n0.node.consul", dns.TypeA).Answer, 1)
}

func TestRecursors(t *testing.T) {
	refusing, outside, z := startZone(t), startZone(t), startZone(t)
	outside.configure(`{"Domain": "example"}`, consulacl.Open())
	outside.fleet(1)
	z.apply(&store.ChangeCatalog{Node: &model.CatalogNode{Name: "db", Address: "n0.node.example"}})
	require.Equal(t, dns.RcodeServerFailure, z.ask("n0.node.example", dns.TypeA).Rcode)

	z.configure(fmt.Sprintf(`{"Recursors": [%q, %q], "RecursorTimeout": %d}`, refusing.address, outside.address, time.Minute), consulacl.Open())
	for _, transport := range []string{"udp", "tcp"} {
		require.Equal(t, "NOERROR\nn0.node.example. 0 IN A 10.1.0.0", show(z.ask("n0.node.example", dns.TypeA, transport)))
	}
	require.Equal(t, dns.RcodeNameError, z.ask("n9.node.example", dns.TypeA).Rcode)
	require.Equal(t, "NOERROR\ndb.node.consul. 0 IN CNAME n0.node.example.\nn0.node.example. 0 IN A 10.1.0.0", show(z.ask("db.node.consul", dns.TypeA)))
	require.Equal(t, "NOERROR\n0.0.1.10.in-addr.arpa. 0 IN PTR n0.node.dc1.example.", show(z.ask("0.0.1.10.in-addr.arpa", dns.TypePTR)))
}

func TestAnotherCatalogIsAskedFirst(t *testing.T) {
	other, z := startZone(t), startZone(t)
	other.fleet(1)
	z.fleet(2)
	z.consul = func() []string { return []string{other.address} }
	z.configure(fmt.Sprintf(`{"RecursorTimeout": %d}`, time.Minute), consulacl.Open())
	for _, transport := range []string{"udp", "tcp"} {
		require.Equal(t, "NOERROR\nWeb.service.Consul. 0 IN A 10.1.0.0", show(z.ask("Web.service.Consul", dns.TypeA, transport)))
		require.Equal(t, "NOERROR\nn1.node.consul. 0 IN A 10.1.0.1", show(z.ask("n1.node.consul", dns.TypeA, transport)))
		require.Equal(t, dns.RcodeNameError, z.ask("n2.node.consul", dns.TypeA, transport).Rcode)
	}

	z.consul = func() []string { return nil }
	z.configure("{}", consulacl.Open())
	require.Len(t, z.ask("n1.node.consul", dns.TypeA).Answer, 1)
	require.Equal(t, "SERVFAIL", show(z.ask("n2.node.consul", dns.TypeA)))
}

func TestMalformedPackets(t *testing.T) {
	z := startZone(t)
	z.fleet(1)
	conn, err := net.Dial("udp", z.address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	pack := func(change func(*dns.Msg)) []byte {
		question := new(dns.Msg).SetQuestion("web.service.consul.", dns.TypeA)
		change(question)
		packet, err := question.Pack()
		require.NoError(t, err)
		return packet
	}
	whole := pack(func(*dns.Msg) {})
	for name, c := range map[string]struct {
		packet []byte
		rcode  int
	}{
		"sound":           {whole, dns.RcodeSuccess},
		"a header alone":  {whole[:12], dns.RcodeFormatError},
		"cut in the name": {whole[:16], dns.RcodeFormatError},
		"a looping name":  {append(whole[:12:12], 0xc0, 12, 0, 1, 0, 1), dns.RcodeFormatError},
		"no question":     {pack(func(m *dns.Msg) { m.Question = nil }), dns.RcodeFormatError},
		"two questions":   {pack(func(m *dns.Msg) { m.Question = append(m.Question, m.Question[0]) }), dns.RcodeFormatError},
		"an update":       {pack(func(m *dns.Msg) { m.Opcode = dns.OpcodeUpdate }), dns.RcodeNotImplemented},
		"a later EDNS":    {pack(func(m *dns.Msg) { m.SetEdns0(1232, false).IsEdns0().SetVersion(1) }), dns.RcodeBadVers},
	} {
		// Neither of the first two gets an answer, which would be taken for that of the third.
		for _, packet := range [][]byte{whole[:5], pack(func(m *dns.Msg) { m.Response = true }), c.packet} {
			_, err = conn.Write(packet)
			require.NoError(t, err)
		}
		reply, err := (&dns.Conn{Conn: conn}).ReadMsg()
		require.NoError(t, err, name)
		require.Equal(t, c.rcode, reply.Rcode, name)
	}
}

func BenchmarkLookup(b *testing.B) {
	z := startZone(b)
	z.fleet(20)
	b.SetParallelism(16)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		conn, err := dns.Dial("udp", z.address)
		require.NoError(b, err)
		defer conn.Close()
		for pb.Next() {
			reply, _, err := new(dns.Client).ExchangeWithConn(new(dns.Msg).SetQuestion("web.service.consul.", dns.TypeA), conn)
			if err != nil || len(reply.Answer) == 0 {
				b.Error(reply, err)
			}
		}
	})
}
