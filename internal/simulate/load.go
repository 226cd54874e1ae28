package simulate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// A description is a node in the shape of GET /v1/node/ID.
type description struct {
	model.Fingerprint
	SecretID      string
	NodeResources struct {
		model.NodeResources
		Networks []struct { // what NodeNetworks replaced
			Device string
			IP     netip.Addr
			MBits  int
		}
	}
}

// Load reads a JSON array of nodes, each in the shape of GET /v1/node/ID, and fills in what they leave out.
func Load(file []byte) ([]Node, error) {
	text, err := textfile.Decode(file)
	if err != nil {
		return nil, err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), model.JSON)
	if first, err := decoder.ReadToken(); err != nil || first.Kind() != '[' {
		return nil, errors.New("the nodes must be a JSON array")
	}
	var nodes []Node
	numbers := map[model.ID]int{}
	for i := 0; decoder.PeekKind() != ']'; i++ {
		node, err := readNode(decoder, i)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		if earlier, taken := numbers[node.ID]; taken {
			return nil, fmt.Errorf("entry %d: node %q is the same node as entry %d: give each its own ID, or its own name if it has no ID",
				i+1, node.Name, earlier)
		}
		nodes, numbers[node.ID] = append(nodes, node), i+1
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the end of the array of nodes")
	}
	if len(nodes) == 0 {
		return nil, errors.New("the array of nodes is empty")
	}
	return nodes, nil
}

func readNode(decoder *jsontext.Decoder, i int) (Node, error) {
	var d *description
	if err := json.UnmarshalDecode(decoder, &d, model.JSON); err != nil {
		return Node{}, err
	}
	if d == nil {
		return Node{}, errors.New("null is not a node")
	}
	node := Node{d.Fingerprint, model.Secret(d.SecretID)}
	has := &node.NodeResources
	if *has = d.NodeResources.NodeResources; len(has.NodeNetworks) == 0 {
		for _, network := range d.NodeResources.Networks {
			if network.IP.IsValid() {
				has.NodeNetworks = append(has.NodeNetworks, hostNetwork(network.Device, network.MBits, network.IP))
			}
		}
	}
	node.complete(i)
	if !node.Capacity().Holds(model.Capacity{}) {
		return Node{}, fmt.Errorf("node %q has less CPU, memory or disk than it reserves", node.Name)
	}
	return node, node.Validate()
}
