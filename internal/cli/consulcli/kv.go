package consulcli

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

func kvCommands() []command.Command {
	const data = "DATA is the text itself, @FILE for a file's bytes, or - for standard input."
	return []command.Command{
		{Name: "kv", Summary: "Read and write the key-value store"},
		{Name: "kv delete", Args: "[KEY]", Define: remote(kvDelete), Summary: "Delete a key, or all under a prefix"},
		{Name: "kv export", Args: "[PREFIX]", Define: remote(kvExport), Summary: "Print the pairs under a prefix as JSON"},
		{Name: "kv get", Args: "[KEY]", Define: remote(kvGet), Summary: "Print a value, or all under a prefix"},
		{Name: "kv import", Args: "DATA", Define: remote(kvImport), Summary: "Write the pairs that kv export printed", Help: data},
		{Name: "kv put", Args: "KEY [DATA]", Define: remote(kvPut), Summary: "Write a value", Help: data},
	}
}

var errMissingKey = errors.New("Error! Missing KEY argument") //nolint:staticcheck // scripts match on Consul's words

// key is the first argument, without the slash that a path would start with.
func (c *remoteCall) key() string {
	if len(c.Args) == 0 {
		return ""
	}
	return strings.TrimPrefix(c.Args[0], "/")
}

// data reads an argument that is the bytes themselves, @FILE or -.
func (c *remoteCall) data(arg string) ([]byte, error) {
	if path, ok := strings.CutPrefix(arg, "@"); ok {
		return os.ReadFile(path)
	}
	if arg == "-" {
		return io.ReadAll(c.In)
	}
	return []byte(arg), nil
}

// casFlags returns the check, for after parsing, of whether the write is conditional.
func (c *remoteCall) casFlags(index *uint64) (conditional func() (bool, error)) {
	cas := c.Flags.Bool("cas", false, "Do it only if the key is as -modify-index says.")
	c.Flags.Uint64Var(index, "modify-index", 0, "The key's ModifyIndex for -cas, or 0 for a key that does not exist.")
	return func() (bool, error) {
		if c.Flags.Given("modify-index") != *cas {
			return false, errors.New("-cas and -modify-index go together")
		}
		return *cas, nil
	}
}

// kvOutcome reports a write in Consul's words, which scripts match on.
func (c *remoteCall) kvOutcome(done bool, err error, success, failure string) error {
	if err == nil && !done {
		c.Err.Linef("Error! %s", failure)
		return command.Exit(1)
	}
	if err == nil {
		c.Out.Linef("Success! %s", success)
	}
	return err
}

func kvGet(c *remoteCall) func() error {
	encode := c.Flags.Bool("base64", false, "Print values in base 64.")
	detailed := c.Flags.Bool("detailed", false, "Print the indexes, flags and session too.")
	keys := c.Flags.Bool("keys", false, "Print the keys under the prefix, without their values.")
	recurse := c.Flags.Bool("recurse", false, "Print all pairs under the prefix.")
	separator := c.Flags.String("separator", "/", "With -keys, cut each key after this `text`.")
	return func() (err error) {
		var pairs consul.KVPairs
		switch kv := c.api.KV(); {
		case *keys && !*recurse:
			names, _, err := kv.Keys(c.key(), *separator, c.query())
			for _, name := range names {
				fmt.Fprintln(c.Out, name)
			}
			return err
		case *recurse:
			pairs, _, err = kv.List(c.key(), c.query())
		case c.key() == "":
			return errMissingKey
		default:
			pair, _, err := kv.Get(c.key(), c.query())
			if pairs = append(pairs, pair); pair == nil {
				return c.kvOutcome(false, err, "", "No key exists at: "+c.key())
			}
		}
		for i, pair := range pairs {
			value := string(pair.Value)
			if *encode {
				value = base64.StdEncoding.EncodeToString(pair.Value)
			}
			switch {
			case *detailed:
				printPair(c.Out, pair, value, i > 0)
			case *keys:
				fmt.Fprintln(c.Out, pair.Key)
			case *recurse:
				fmt.Fprintf(c.Out, "%s:%s\n", pair.Key, value)
			default:
				fmt.Fprintln(c.Out, value)
			}
		}
		return err
	}
}

func printPair(w io.Writer, pair *consul.KVPair, value string, afterAnother bool) {
	if afterAnother {
		fmt.Fprintln(w)
	}
	for _, field := range [][2]any{
		{"CreateIndex", pair.CreateIndex}, {"Flags", pair.Flags}, {"Key", pair.Key}, {"LockIndex", pair.LockIndex},
		{"ModifyIndex", pair.ModifyIndex}, {"Session", cmp.Or(pair.Session, "-")}, {"Value", value},
	} {
		fmt.Fprintf(w, "%-17s%v\n", field[0], field[1])
	}
}

func kvPut(c *remoteCall) func() error {
	pair := new(consul.KVPair)
	conditional := c.casFlags(&pair.ModifyIndex)
	acquire := c.Flags.Bool("acquire", false, "Lock the key for -session.")
	release := c.Flags.Bool("release", false, "Give up -session's lock on the key.")
	decode := c.Flags.Bool("base64", false, "Take DATA to be in base 64.")
	c.Flags.Uint64Var(&pair.Flags, "flags", 0, "Store this `number` beside the value.")
	c.Flags.StringVar(&pair.Session, "session", "", "The session's `ID`.")
	return func() error {
		cas, err := conditional()
		switch locking := *acquire || *release; {
		case err != nil:
			return err
		case *acquire && *release, locking && cas:
			return errors.New("give only one of -cas, -acquire and -release")
		case locking != (pair.Session != ""):
			return errors.New("-session goes with -acquire or -release, and they need it")
		}
		if pair.Key = c.key(); len(c.Args) > 1 {
			if pair.Value, err = c.data(c.Args[1]); err != nil {
				return err
			}
		}
		if *decode {
			if pair.Value, err = base64.StdEncoding.AppendDecode(nil, pair.Value); err != nil {
				return fmt.Errorf("DATA is not in base 64: %w", err)
			}
		}
		kv, written := c.api.KV(), "Data written to: "+pair.Key
		switch {
		case *acquire:
			done, _, err := kv.Acquire(pair, nil)
			return c.kvOutcome(done, err, "Lock acquired on: "+pair.Key, "Did not acquire lock")
		case *release:
			done, _, err := kv.Release(pair, nil)
			return c.kvOutcome(done, err, "Lock released on: "+pair.Key, "Did not release lock")
		case cas:
			done, _, err := kv.CAS(pair, nil)
			return c.kvOutcome(done, err, written, "Did not write to "+pair.Key+": CAS failed")
		}
		_, err = kv.Put(pair, nil)
		return c.kvOutcome(true, err, written, "")
	}
}

func kvDelete(c *remoteCall) func() error {
	pair := new(consul.KVPair)
	conditional := c.casFlags(&pair.ModifyIndex)
	recurse := c.Flags.Bool("recurse", false, "Delete every key that starts with KEY, or all if there is none.")
	return func() error {
		cas, err := conditional()
		pair.Key = c.key()
		switch kv := c.api.KV(); {
		case err != nil:
			return err
		case cas && *recurse:
			return errors.New("give only one of -cas and -recurse")
		case *recurse:
			_, err = kv.DeleteTree(pair.Key, nil)
			return c.kvOutcome(true, err, "Deleted keys with prefix: "+pair.Key, "")
		case pair.Key == "":
			return errMissingKey
		case cas:
			done, _, err := kv.DeleteCAS(pair, nil)
			return c.kvOutcome(done, err, "Deleted key: "+pair.Key, "Did not delete key "+pair.Key+": CAS failed")
		default:
			_, err = kv.Delete(pair.Key, nil)
			return c.kvOutcome(true, err, "Deleted key: "+pair.Key, "")
		}
	}
}
