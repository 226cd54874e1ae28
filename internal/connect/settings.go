package connect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// Provider is the one kind of CA that there is: the built-in one.
const Provider = "consul"

const year = 365 * 24 * time.Hour

// A Configuration is what an operator asks of the CA. Whatever it leaves out of the key
// and its kind stays as it is, so that changing a lifetime never replaces the root.
type Configuration struct {
	model.CASettings
	ClusterID  string // of the trust domain; it counts only for a new CA
	PrivateKey model.Secret
	RootCert   string
	Rotate     bool // replace the root even if nothing else asks for it
	// WithoutCrossSigning keeps the old root from vouching for the new.
	WithoutCrossSigning bool
}

// ParseConfiguration reads the settings of a provider, whose names may be in CamelCase or snake_case.
func ParseConfiguration(provider string, settings map[string]string) (c Configuration, err error) {
	if provider != "" && provider != Provider {
		return c, model.Invalidf("the CA provider %q is not supported: use %q, which takes your own PrivateKey and RootCert", provider, Provider)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := c.set(name, settings[name]); err != nil {
			return c, model.Invalidf("CA setting %s: %w", name, err)
		}
	}
	c.LeafTTL, c.IntermediateTTL, c.RootTTL = cmp.Or(c.LeafTTL, 72*time.Hour), cmp.Or(c.IntermediateTTL, year), cmp.Or(c.RootTTL, 10*year)
	switch {
	case c.LeafTTL < time.Hour || c.LeafTTL > year:
		err = model.Invalidf("LeafCertTTL must be from 1h to 8760h")
	case c.IntermediateTTL < 3*c.LeafTTL:
		err = model.Invalidf("IntermediateCertTTL must be at least 3 times LeafCertTTL")
	case c.RootTTL < c.IntermediateTTL:
		err = model.Invalidf("RootCertTTL must be at least IntermediateCertTTL")
	case c.RootCert != "" && c.PrivateKey == "":
		err = model.Invalidf("RootCert needs its PrivateKey")
	case c.PrivateKey != "":
		_, _, err = c.supplied()
	case c.KeyType != "" || c.KeyBits != 0:
		c.KeyType = cmp.Or(c.KeyType, ecKey)
		c.KeyBits = cmp.Or(c.KeyBits, map[string]int{ecKey: 256, rsaKey: 2048}[c.KeyType])
		err = checkKeyKind(c.KeyType, c.KeyBits)
	}
	return c, err
}

func (c *Configuration) set(name, value string) (err error) {
	if value == "" {
		return nil
	}
	switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
	case "leafcertttl":
		c.LeafTTL, err = parseDuration(value)
	case "intermediatecertttl":
		c.IntermediateTTL, err = parseDuration(value)
	case "rootcertttl":
		c.RootTTL, err = parseDuration(value)
	case "privatekeytype":
		c.KeyType = strings.ToLower(value)
	case "privatekeybits":
		c.KeyBits, err = strconv.Atoi(value)
	case "privatekey":
		c.PrivateKey = model.Secret(value)
	case "rootcert":
		c.RootCert = value
	case "rotate":
		c.Rotate, err = strconv.ParseBool(value)
	case "rotationperiod": // older releases of Consul put it in every configuration, and none acts on it
		_, err = parseDuration(value)
	case "clusterid":
		var id model.ID
		id, err = model.ParseID(value)
		c.ClusterID = id.String()
	default:
		err = fmt.Errorf("it is unknown, or not supported by the %q provider", Provider)
	}
	return err
}

// parseDuration also takes nanoseconds, which is how Go clients send one.
func parseDuration(text string) (time.Duration, error) {
	if nanoseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Duration(nanoseconds), nil
	}
	return time.ParseDuration(text)
}
