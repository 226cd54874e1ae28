package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// nodeIDFlag defines -node-id, and returns what finds the whole ID, which is empty for the agent's own node.
func (c *remoteCall) nodeIDFlag() func() (string, error) {
	prefix := c.Flags.String("node-id", "", "The node's `ID`, if it is not the agent's own.")
	return func() (string, error) {
		if !c.Flags.Given("node-id") {
			return "", nil
		}
		node, err := c.findNode(*prefix)
		if err != nil {
			return "", err
		}
		return node.ID, nil
	}
}

func nodeMetaApply(c *remoteCall) func() error {
	nodeID, unset := c.nodeIDFlag(), c.Flags.List("unset", "Remove these `keys`, separated by commas.")
	return func() (err error) {
		request := api.NodeMetaApplyRequest{Meta: map[string]*string{}}
		for key := range strings.FieldsFuncSeq(strings.Join(*unset, ","), func(r rune) bool { return r == ',' }) {
			request.Meta[key] = nil
		}
		for _, pair := range c.Args {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("%q is not of the form key=value", pair)
			}
			request.Meta[key] = &value
		}
		if len(request.Meta) == 0 {
			return errors.New("give at least one key=value, or -unset")
		}
		if request.NodeID, err = nodeID(); err == nil {
			_, err = c.api.Nodes().Meta().Apply(&request, nil)
		}
		return err
	}
}

func nodeMetaRead(c *remoteCall) func() error {
	nodeID, format := c.nodeIDFlag(), c.formatFlags()
	return func() error {
		id, err := nodeID()
		if err != nil {
			return err
		}
		meta, err := c.api.Nodes().Meta().Read(id, nil)
		if err != nil {
			return err
		}
		if format.Chosen() {
			return format.Print(c.Out, meta)
		}
		dynamic := map[string]string{}
		for key, value := range meta.Dynamic {
			if dynamic[key] = "<unset>"; value != nil {
				dynamic[key] = *value
			}
		}
		c.Out.Styledf(output.Bold, "All Meta")
		c.Out.Map(meta.Meta)
		c.Out.Heading("Dynamic Meta")
		c.Out.Map(dynamic)
		c.Out.Heading("Static Meta")
		c.Out.Map(meta.Static)
		return nil
	}
}
