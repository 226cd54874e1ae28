package model

import (
	"slices"
	"unicode/utf8"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:replace Secret with:string
//msgp:replace TextDuration with:int64

// AnonymousPolicy is the policy of requests that carry no token.
const AnonymousPolicy = "anonymous"

// An ACLPolicy is a named set of rules.
type ACLPolicy struct {
	Name        string
	Description string
	Rules       string // HCL or JSON, as it was written
	JobACL      *JobACL
	Stamp
}

// A JobACL gives a policy to workloads. An empty field stands for all, and then so must those after it.
type JobACL struct {
	Namespace string
	JobID     string
	Group     string
	Task      string
}

// Validate checks all but the rules.
func (p *ACLPolicy) Validate() error {
	if !isName(p.Name, "-") {
		return Invalidf("invalid name '%s': use 1 to 128 letters, digits and -", p.Name)
	}
	if job := p.JobACL; job != nil {
		switch {
		case job.JobID != "" && job.Namespace == "":
			return Invalidf("namespace must be set to set job ID")
		case job.Group != "" && job.JobID == "":
			return Invalidf("job ID must be set to set group")
		case job.Task != "" && job.Group == "":
			return Invalidf("group must be set to set task")
		}
	}
	return checkACLSize("description", p.Description, p.Msgsize())
}

// An ACLRole is a named set of policies.
type ACLRole struct {
	ID          ID
	Name        string
	Description string
	Policies    []ACLPolicyLink
	Stamp
}

// An ACLPolicyLink names a policy of a role.
type ACLPolicyLink struct{ Name string }

// Validate refuses a role that cannot be written.
func (r *ACLRole) Validate() error {
	switch {
	case !isName(r.Name, "-"):
		return Invalidf("invalid name '%s': use 1 to 128 letters, digits and -", r.Name)
	case len(r.Policies) == 0:
		return Invalidf("at least one policy should be specified")
	}
	return checkACLSize("description", r.Description, r.Msgsize())
}

// An ACLTokenType says where a token's rights come from.
type ACLTokenType string

// The types of token.
const (
	ClientToken     ACLTokenType = "client"     // from its policies and roles
	ManagementToken ACLTokenType = "management" // it has them all
)

// An ACLToken is a secret and what its bearer may do.
type ACLToken struct {
	AccessorID     ID
	SecretID       Secret `json:"-"`
	Name           string
	Type           ACLTokenType
	Policies       []string      `msg:",omitempty"`
	Roles          []ACLRoleLink `msg:",omitempty"`
	Global         bool          // it is written in the authoritative region, and good in all
	CreateTime     Instant
	ExpirationTime Instant
	ExpirationTTL  TextDuration
	Stamp
}

// An ACLRoleLink names a role of a token. The ID is the link, since a role can be renamed.
type ACLRoleLink struct {
	ID   ID
	Name string
}

// Expired reports whether the token's time is up.
func (t *ACLToken) Expired(now Instant) bool { return t.ExpirationTime != 0 && t.ExpirationTime <= now }

// Validate refuses a token that cannot be written.
func (t *ACLToken) Validate() error {
	switch linked := len(t.Policies)+len(t.Roles) > 0; {
	case t.Type != ClientToken && t.Type != ManagementToken:
		return Invalidf("token type must be client or management")
	case t.Type == ClientToken && !linked:
		return Invalidf("client token missing policies or roles")
	case t.Type == ManagementToken && linked:
		return Invalidf("management token cannot be associated with policies or roles")
	case slices.Contains(t.Policies, ""):
		return Invalidf("a policy's name cannot be empty")
	}
	return checkACLSize("token name", t.Name, t.Msgsize())
}

// MaxACLLabel is how many characters a description, or a token's name, may have.
const MaxACLLabel = 256

// checkACLSize keeps an object within one entry of the log.
func checkACLSize(label, text string, size int) error {
	const maxSize = 256 << 10
	switch {
	case utf8.RuneCountInString(text) > MaxACLLabel:
		return Invalidf("%s longer than %d characters", label, MaxACLLabel)
	case size > maxSize:
		return Invalidf("it is over the limit of %d KiB", maxSize>>10)
	}
	return nil
}

// An ACLBootstrap records that the first management token was made. Its ModifyIndex is the reset index.
type ACLBootstrap struct{ Stamp }

// A OneTimeToken can be exchanged once, and soon, for an ACL token.
type OneTimeToken struct {
	SecretHash [32]byte `json:"-"`
	AccessorID ID
	ExpiresAt  Instant
	Stamp
}
