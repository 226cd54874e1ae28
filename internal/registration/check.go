package registration

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// A Check defines how an agent learns the health of its node, or of an instance on it.
type Check struct {
	ID, CheckID string // two names for one thing, as are Args and ScriptArgs
	Name        string
	Notes       string
	ServiceID   string
	Status      model.CheckStatus // until the first result
	Token       string
	Tenancy

	HTTP             string
	Method           string
	Header           map[string][]string
	Body             string
	DisableRedirects bool
	TCP              string
	TCPUseTLS        bool
	UDP              string
	GRPC             string
	GRPCUseTLS       bool
	H2PING           string
	H2PingUseTLS     *bool // true unless set
	TLSServerName    string
	TLSSkipVerify    bool
	Args, ScriptArgs []string
	TTL              Duration
	AliasNode        string
	AliasService     string

	Interval, Timeout                                                   Duration
	SuccessBeforePassing, FailuresBeforeWarning, FailuresBeforeCritical int
	DeregisterCriticalServiceAfter                                      Duration
	OutputMaxSize                                                       int

	// These are known only to be refused by name.
	DockerContainerID, Shell, OSService, Script string
}

// The types of check.
const (
	HTTP   = "http"
	TCP    = "tcp"
	UDP    = "udp"
	GRPC   = "grpc"
	H2Ping = "h2ping"
	Script = "script"
	TTL    = "ttl"
	Alias  = "alias"
	// Maintenance is the type of a check that asks nothing, and is critical while it exists.
	Maintenance = "maintenance"
)

// Type is the type of a compiled check.
func (c *Check) Type() string { return append(c.types(), Maintenance)[0] }

func (c *Check) types() (types []string) {
	for _, t := range [...]struct {
		name  string
		asked bool
	}{
		{HTTP, c.HTTP != ""}, {TCP, c.TCP != ""}, {UDP, c.UDP != ""}, {GRPC, c.GRPC != ""}, {H2Ping, c.H2PING != ""},
		{Script, len(c.Args) > 0}, {TTL, c.TTL > 0}, {Alias, c.AliasNode != "" || c.AliasService != ""},
	} {
		if t.asked {
			types = append(types, t.name)
		}
	}
	return types
}

// Compile returns the check with each thing under one name, or the reason why it cannot run.
func (c *Check) Compile() (Check, error) {
	check := *c
	check.ID, check.CheckID = cmp.Or(c.ID, c.CheckID, c.Name), ""
	if check.ScriptArgs = nil; len(c.Args) == 0 {
		check.Args = c.ScriptArgs
	}
	if check.Name = cmp.Or(c.Name, check.ID); check.Name == "" {
		return check, model.Invalidf("Missing check name")
	}
	if err := cmp.Or(check.validateType(), check.validateTarget(), check.validateRules(), c.InDefault()); err != nil {
		return check, model.Invalidf("Invalid check: %w", err)
	}
	return check, nil
}

func (c *Check) validateType() error {
	types := c.types()
	probed := len(types) > 0 && types[0] != TTL && types[0] != Alias
	switch {
	case c.DockerContainerID != "":
		return errors.New(`DockerContainerID is not supported: use a script check, or a job's own check`)
	case c.OSService != "":
		return errors.New("OSService is not supported")
	case c.Script != "":
		return errors.New("Script is not supported: give the command as Args") //nolint:staticcheck // a field's name
	case len(types) == 0:
		return errors.New("TTL must be > 0 for TTL checks; the others need HTTP, TCP, UDP, GRPC, H2PING, Args, AliasService or AliasNode")
	case len(types) > 1:
		return errors.New("it can have only one type, not " + strings.Join(types, " and "))
	case probed && c.Interval <= 0:
		return errors.New("Interval must be > 0 for Script, HTTP, H2PING, TCP, UDP or gRPC checks") //nolint:staticcheck // a field's name
	case !probed && c.Interval > 0:
		return errors.New("Interval cannot be set for TTL or alias checks") //nolint:staticcheck // a field's name
	}
	return nil
}

func (c *Check) validateTarget() error {
	if c.HTTP != "" {
		if target, err := url.Parse(c.HTTP); err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
			return errors.New("HTTP must be a URL that starts with http:// or https://")
		}
	}
	grpc, _, _ := strings.Cut(c.GRPC, "/")
	if address := cmp.Or(c.TCP, c.UDP, c.H2PING, grpc); address != "" {
		_, _, err := net.SplitHostPort(address)
		return err
	}
	return nil
}

func (c *Check) validateRules() error {
	switch {
	case c.Status != "" && !c.Status.Valid():
		return errors.New("Status for checks must be 'passing', 'warning' or 'critical'") //nolint:staticcheck // a field's name
	case c.ID == model.SerfHealth || c.ID == model.NodeMaintenance || strings.HasPrefix(c.ID, model.ServiceMaintenancePrefix):
		return errors.New("the ID " + strconv.Quote(c.ID) + " is reserved")
	case min(c.Timeout, c.DeregisterCriticalServiceAfter) < 0,
		min(c.SuccessBeforePassing, c.FailuresBeforeWarning, c.FailuresBeforeCritical, c.OutputMaxSize) < 0:
		return errors.New("no duration, threshold or size can be negative")
	case c.FailuresBeforeWarning > c.FailuresBeforeCritical:
		return errors.New("FailuresBeforeWarning can't be higher than FailuresBeforeCritical")
	}
	return nil
}

// A Duration is written as "10s", or as a number of nanoseconds.
type Duration time.Duration

// String returns "" for none.
func (d Duration) String() string {
	if d == 0 {
		return ""
	}
	return time.Duration(d).String()
}

// MarshalText writes what String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON reads either form.
func (d *Duration) UnmarshalJSON(text []byte) error {
	written := strings.Trim(string(text), `"`)
	switch {
	case written == "" || written == "null":
		*d = 0
		return nil
	case text[0] != '"':
		written += "ns"
	}
	parsed, err := time.ParseDuration(written)
	*d = Duration(parsed)
	return err
}
