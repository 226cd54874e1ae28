package consulcli

import (
	"encoding/json"
	"fmt"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/textfile"
)

type exportedPair struct {
	Key   string `json:"key"`
	Flags uint64 `json:"flags"`
	Value []byte `json:"value"`
}

func kvExport(c *remoteCall) func() error {
	return func() error {
		pairs, _, err := c.api.KV().List(c.key(), c.query())
		if err != nil {
			return err
		}
		exported := make([]exportedPair, len(pairs))
		for i, pair := range pairs {
			exported[i] = exportedPair{pair.Key, pair.Flags, append([]byte{}, pair.Value...)} // never null
		}
		encoder := json.NewEncoder(c.Out)
		encoder.SetIndent("", "\t")
		return encoder.Encode(exported)
	}
}

func kvImport(c *remoteCall) func() error {
	prefix := c.Flags.String("prefix", "", "Put the keys in this `folder`.")
	return func() error {
		pairs, err := c.readExport(c.Args[0])
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		for _, pair := range pairs {
			if folder := strings.Trim(*prefix, "/"); folder != "" {
				pair.Key = folder + "/" + pair.Key
			}
			if _, err := c.api.KV().Put(&consul.KVPair{Key: pair.Key, Flags: pair.Flags, Value: pair.Value}, nil); err != nil {
				return fmt.Errorf("importing %s: %w", pair.Key, err)
			}
			c.Out.Linef("Imported: %s", pair.Key)
		}
		return nil
	}
}

func (c *remoteCall) readExport(arg string) (pairs []exportedPair, err error) {
	text, err := c.data(arg)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err == nil {
		err = json.Unmarshal(text, &pairs)
	}
	if err != nil {
		return nil, err
	}
	for i, pair := range pairs {
		if pair.Key == "" || strings.HasPrefix(pair.Key, "/") {
			return nil, fmt.Errorf("the key of entry %d is missing or starts with a slash", i+1)
		}
	}
	return pairs, nil
}
