// Package tlscli makes a CA, and agents' certificates from it, for those who do not use join tokens.
package tlscli

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

// A Dialect is how one of the two programs names certificates and their files.
type Dialect struct {
	domain         string
	placeFlag      string // which says where a certificate is for
	place          string // its default
	constraintFlag string
	numbered       bool // whether a file's name ends in the first number that is free
}

// The dialects.
var (
	Nomad  = Dialect{domain: "nomad", placeFlag: "region", place: "global", constraintFlag: "additional-domain"}
	Consul = Dialect{domain: "consul", placeFlag: "dc", place: "dc1", constraintFlag: "additional-name-constraint", numbered: true}
)

// Commands lists the commands below "tls". None needs an agent.
func Commands(d Dialect) []command.Command {
	return []command.Command{
		{Name: "tls", Summary: "Make and examine certificates of your own"},
		{Name: "tls ca", Summary: "Make and examine a certificate authority"},
		{
			Name: "tls ca create", Define: d.createCA, Summary: "Make a certificate authority",
			Help: "It writes " + d.domain + "-agent-ca.pem and its key to this folder, and replaces no file.",
		},
		{Name: "tls ca info", Args: "FILE", Define: info, Summary: "Show an authority's certificate"},
		{Name: "tls cert", Summary: "Make and examine certificates"},
		{
			Name: "tls cert create", Define: d.createCert, Summary: "Make a certificate for a server, a client or the CLI",
			Help: "It writes the certificate and its key to this folder, and replaces no file. A server's gives access to all of the cluster's secrets.",
		},
		{Name: "tls cert info", Args: "FILE", Define: info, Summary: "Show a certificate"},
	}
}

func (d Dialect) createCA(c *command.Call) func() error {
	template := x509.Certificate{
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}
	subject := &template.Subject
	days := c.Flags.Int("days", 1825, "Last this `number` of days, by default 1825.")
	c.Flags.StringVar(&d.domain, "domain", d.domain, "The cluster's `domain`, by default "+d.domain+".")
	constrained := c.Flags.Bool("name-constraint", false, "Let it vouch only for names in that domain, and localhost.")
	further := c.Flags.List(d.constraintFlag, "With -name-constraint, allow this `domain` too. May be repeated.")
	c.Flags.StringVar(&subject.CommonName, "common-name", "muster agent CA", "The subject's common `name`.")
	for name, field := range map[string]*[]string{
		"country": &subject.Country, "province": &subject.Province, "locality": &subject.Locality, "street-address": &subject.StreetAddress,
		"postal-code": &subject.PostalCode, "organization": &subject.Organization, "organizational-unit": &subject.OrganizationalUnit,
	} {
		c.Flags.Func(name, "The subject's "+strings.ReplaceAll(name, "-", " ")+".", func(value string) error {
			*field = append(*field, value)
			return nil
		})
	}
	return func() error {
		if *constrained {
			template.PermittedDNSDomainsCritical, template.PermittedDNSDomains = true, append(*further, d.domain, "localhost")
		} else if len(*further) > 0 {
			return fmt.Errorf("-%s needs -name-constraint", d.constraintFlag)
		}
		return issue(c, &template, *days, nil, d.domain+"-agent-ca")
	}
}

func (d Dialect) createCert(c *command.Call) func() error {
	roles := map[string]*bool{
		"server": c.Flags.Bool("server", false, "Make a server's."),
		"client": c.Flags.Bool("client", false, "Make a client's."),
		"cli":    c.Flags.Bool("cli", false, "Make one for calling the API."),
	}
	days := c.Flags.Int("days", 365, "Last this `number` of days, by default 365.")
	c.Flags.StringVar(&d.domain, "domain", d.domain, "The cluster's `domain`, by default "+d.domain+".")
	c.Flags.StringVar(&d.place, d.placeFlag, d.place, "The `name` of where the agent is, by default "+d.place+".")
	caFile := c.Flags.String("ca", "#DOMAIN#-agent-ca.pem", "The authority's certificate `file`, by default DOMAIN-agent-ca.pem.")
	keyFile := c.Flags.String("key", "#DOMAIN#-agent-ca-key.pem", "The authority's key `file`, by default DOMAIN-agent-ca-key.pem.")
	names := c.Flags.List("additional-dnsname", "Hold this `name` besides localhost. May be repeated.")
	var addresses []net.IP
	c.Flags.Func("additional-ipaddress", "Hold this `address` besides 127.0.0.1. May be repeated.", func(text string) error {
		if addresses = append(addresses, net.ParseIP(text)); addresses[len(addresses)-1] == nil {
			return errors.New("not an IP address")
		}
		return nil
	})
	node := new("")
	if d.numbered {
		node = c.Flags.String("node", "", "Also hold the name of the server with this node `name`.")
	}
	return func() error {
		chosen := slices.DeleteFunc(output.Keys(roles), func(role string) bool { return !*roles[role] })
		if len(chosen) != 1 {
			return errors.New("give one of -server, -client and -cli")
		}
		role := chosen[0]
		name := role + "." + d.place + "." + d.domain
		template := x509.Certificate{
			Subject: pkix.Name{CommonName: name}, DNSNames: append([]string{name, "localhost"}, *names...), IPAddresses: addresses,
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, BasicConstraintsValid: true,
		}
		if role != "cli" {
			template.IPAddresses = append(addresses, net.IPv4(127, 0, 0, 1))
			template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		}
		if *node != "" && role != "server" {
			return errors.New("-node goes with -server")
		} else if *node != "" {
			template.DNSNames = append(template.DNSNames, *node+"."+name)
		}
		ca, err := readAuthority(c, strings.ReplaceAll(*caFile, "#DOMAIN#", d.domain), strings.ReplaceAll(*keyFile, "#DOMAIN#", d.domain))
		if err != nil {
			return err
		}
		return issue(c, &template, *days, &ca, d.fileStem(role))
	}
}

func (d Dialect) fileStem(role string) string {
	stem := d.place + "-" + role + "-" + d.domain
	if !d.numbered {
		return stem
	}
	for number := 0; ; number++ {
		if _, err := os.Lstat(fmt.Sprintf("%s-%d.pem", stem, number)); err != nil {
			return fmt.Sprintf("%s-%d", stem, number)
		}
	}
}

func info(c *command.Call) func() error {
	return func() error {
		cert, err := readCertificate(c, c.Args[0])
		if err != nil {
			return err
		}
		c.Out.Fields(func(r *output.Record) {
			r.Add("Serial Number", cert.SerialNumber.String())
			r.Add("Issuer CN", cert.Issuer.CommonName)
			r.Add("Common Name", cert.Subject.String())
			r.Add("Expiry Date", cert.NotAfter.String())
			if cert.IsCA {
				r.Add("Permitted DNS Domains", fmt.Sprint(cert.PermittedDNSDomains))
				return
			}
			r.Add("DNS Names", fmt.Sprint(cert.DNSNames))
			r.Add("IP Addresses", fmt.Sprint(cert.IPAddresses))
		})
		return nil
	}
}
